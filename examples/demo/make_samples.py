"""Writes the demo's files into a folder: python make_samples.py FOLDER"""

import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support import samples

REPORT = "The lighthouse on the north pier needs a new lamp before the winter storms arrive."
MINUTES = "The committee agreed that Ada Byron will ask three firms to paint the lighthouse."
BUDGET = [["Item", "Cost"], ["Lighthouse lamp", 4200], ["Rope", 150]]
NOTE = "La reunión sobre el faro será mañana por la tarde, en la oficina del señor Muñoz."


def make_samples(folder: Path) -> None:
    files = {
        "report.pdf": samples.pdf(REPORT, title="Harbour report", author="Ada Byron"),
        "minutes.docx": samples.docx(MINUTES, title="Minutes", pictures=[samples.saved(samples.scene())]),
        "budget.eml": samples.mail(
            "Here are the figures that you asked for.",
            subject="Next year's budget",
            attachments={"budget.xlsx": samples.xlsx(BUDGET)},
        ),
        "nota.txt": NOTE.encode("cp1252"),
        "tides.html": b"<!doctype html><title>Tides</title><p>High water is at seven in the morning.",
        "sideways.jpg": samples.photo((1600, 1200), orientation=6),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    clip = ["-f", "lavfi", "-i", "testsrc=size=320x240:duration=2", "-c:v", "mpeg4"]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *clip, folder / "clip.mp4"], check=True)


if __name__ == "__main__":
    make_samples(Path(sys.argv[1]))
