"""Access to a folder that never leaves it, even while links inside it change.

Each segment is opened relative to its parent's descriptor, and never through a link. Paths are relative to
the root, which is "". They stay plain text, as `pathlib` costs more than the system calls.
"""

import errno
import os
import stat
from pathlib import Path
from typing import Self

from enrichd import DATA_FOLDER_MARKER, Unprocessable

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# The last two matter when a pipe or a terminal takes a file's place just before it is opened.
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class Skipped(Exception):
    """An entry that is left out on purpose, with the reason to report."""


class Tree:
    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.realpath(root))
        for folder in (self._root, *self._root.parents):
            if os.path.lexists(folder / DATA_FOLDER_MARKER):
                raise Unprocessable(
                    f"The source lies in enrichd's own data folder or backup, {str(folder)!r}. Keep the two apart."
                )
        try:
            self._descriptor = os.open(self._root, _FOLDER)
        except OSError as error:
            raise unreadable_source(root, error) from None
        self.name = root
        self._parent: tuple[str, int] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_parent()
        os.close(self._descriptor)

    def open_folder(self, path: str) -> int:
        """Returns a descriptor for the caller to close."""
        first, *rest = (path or ".").split("/")
        descriptor = os.open(first, _FOLDER, dir_fd=self._descriptor)
        for name in rest:
            parent = descriptor
            try:
                descriptor = os.open(name, _FOLDER, dir_fd=parent)
            finally:
                os.close(parent)
        return descriptor

    def open_file(self, path: str) -> int:
        """Returns a descriptor for the caller to close. A link is followed only within the tree."""
        try:
            return self._open(path)
        except OSError as error:
            if error.errno != errno.ELOOP:
                raise
        return self._open(self.target(path))

    def lstat(self, path: str) -> os.stat_result:
        folder, _, name = path.rpartition("/")
        return os.lstat(name or ".", dir_fd=self._folder(folder))

    def leads_to_folder(self, link: str) -> bool:
        try:
            return stat.S_ISDIR((self._root / link).stat().st_mode)
        except OSError:
            return False

    def target(self, link: str) -> str:
        """Where a link ends, or `Skipped`. The answer may go out of date, but opening it stays confined."""
        try:
            target = Path(os.path.realpath(self._root / link, strict=True))
        except (OSError, RecursionError) as error:
            if isinstance(error, PermissionError):
                raise
            raise Skipped("It is a dangling link. Repair or remove it.") from None
        if not target.is_relative_to(self._root):
            raise Skipped("It is a link out of the source. Copy its target in, or widen the source.")
        inside = target.relative_to(self._root)
        if any(os.path.lexists(self._root / folder / DATA_FOLDER_MARKER) for folder in inside.parents):
            raise Skipped("It is a link into enrichd's own data folder.")
        return str(inside)

    def _open(self, path: str) -> int:
        folder, _, name = path.rpartition("/")
        return os.open(name, _FILE, dir_fd=self._folder(folder))

    def _folder(self, path: str) -> int:
        """Files come folder by folder, so the latest folder stays open."""
        if self._parent is None or self._parent[0] != path:
            self._close_parent()
            self._parent = path, self.open_folder(path)
        return self._parent[1]

    def _close_parent(self) -> None:
        if self._parent:
            os.close(self._parent[1])
            self._parent = None


def is_data_folder(descriptor: int) -> bool:
    try:
        os.lstat(DATA_FOLDER_MARKER, dir_fd=descriptor)
    except FileNotFoundError:
        return False
    return True


def unreadable_source(root: Path, error: OSError) -> Unprocessable:
    if isinstance(error, FileNotFoundError):
        cause = "does not exist. Check its path and its mount"
    elif isinstance(error, NotADirectoryError):
        cause = "is not a folder. Name the folder, and choose the file with the glob"
    else:
        cause = f"cannot be read ({error.strerror}). Check its mount, and that user {os.getuid()} may read it"
    return Unprocessable(f"The source folder {str(root)!r} {cause}.")
