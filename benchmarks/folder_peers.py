"""The job of folder.py without enrichd: python folder_peers.py pool|pixeltable FOLDER OUT

It imports nothing of the project's, so that it can run in Pixeltable's own environment.
"""

import os
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pypdfium2
from PIL import Image, ImageOps


def text_of(path: str) -> str:
    return "\n".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(path))


def store(out: Path, file: Path) -> None:
    if file.suffix == ".pdf":
        (out / f"{file.name}.txt").write_text(text_of(str(file)))
        return
    with Image.open(file) as image:
        image.draft("RGB", (256, 256))
        image.thumbnail((256, 256))
        ImageOps.exif_transpose(image).save(out / file.name)


def pool(files: list[Path], out: Path) -> None:
    with ProcessPoolExecutor() as processes:
        list(processes.map(partial(store, out), files, chunksize=8))


def pixeltable(files: list[Path], out: Path) -> None:
    os.environ["PIXELTABLE_HOME"] = str(out)
    import pixeltable as pxt
    from folder_udf import pdf_text

    try:
        photos = pxt.create_table("photos", {"image": pxt.Image})
        photos.add_computed_column(metadata=photos.image.get_metadata())
        photos.add_computed_column(small=photos.image.thumbnail((256, 256)))
        documents = pxt.create_table("documents", {"path": pxt.String})
        documents.add_computed_column(text=pdf_text(documents.path))
        photos.insert({"image": str(file)} for file in files if file.suffix == ".jpg")
        documents.insert({"path": str(file)} for file in files if file.suffix == ".pdf")
        assert photos.count() + documents.count() == len(files)
    finally:  # It would leave the PostgreSQL that it started running.
        if (pid_file := out / "pgdata" / "postmaster.pid").exists():
            os.kill(int(pid_file.read_text().split()[0]), signal.SIGINT)
            while pid_file.exists():
                time.sleep(0.01)


if __name__ == "__main__":
    way, folder, out = sys.argv[1:]
    Path(out).mkdir()
    {"pool": pool, "pixeltable": pixeltable}[way](sorted(Path(folder).iterdir()), Path(out))
