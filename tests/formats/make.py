"""Stores a small catalog of the current format, for later releases to open: `python tests/formats/make.py`.

Run it once for each new migration. The archive of a released format is never made again.
"""

import json
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from enrichd.catalog import Catalog, backup
from enrichd.catalog.storage.schema import formats

HERE = Path(__file__).parent


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    sys.path.insert(0, str(HERE.parent))
    from support.desk import Desk
    from support.library import described, fill

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with closing(Catalog(folder / "data")) as catalog:
            fill(Desk(catalog))
            (folder / "described.json").write_text(json.dumps(described(catalog), indent=1))
            backup.save(backup.Site(folder / "data"), str(folder / "backup"))
        with tarfile.open(HERE / f"{formats()[-1]}.tar.xz", "w:xz") as archive:
            for part in sorted(folder.iterdir()):
                archive.add(part, part.name, filter=anonymous)


if __name__ == "__main__":
    main()
