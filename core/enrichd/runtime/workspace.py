"""The folder for a runtime's temporary files, which hold users' content and so must never be left behind."""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_PREFIX = "enrichd-runtime-"


class Workspace:
    """A locked folder in `parent`. One there that is not locked was left by a killed runtime, and goes."""

    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        for other in parent.glob(f"{_PREFIX}*"):
            with suppress(OSError):
                lock = _locked(other)
                remove(other)
                os.close(lock)
        # It takes its name once it is locked, or a runtime that starts beside it could remove it.
        unnamed = Path(tempfile.mkdtemp(prefix="enrichd-new-", dir=parent.absolute()))
        self._lock = _locked(unnamed)
        self.folder = unnamed.rename(unnamed.with_name(unnamed.name.replace("enrichd-new-", _PREFIX)))

    def close(self) -> None:
        remove(self.folder)
        os.close(self._lock)


def remove(path: Path) -> None:
    """Removes a file or a tree, even one with read-only folders, such as an unpacked archive."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        with suppress(OSError):
            path.chmod(0o700)
            for entry in path.iterdir():
                remove(entry)
            path.rmdir()


def _locked(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
