"""One task's share of a folder's scan.

A task walks depth-first. Once it has seen a few thousand entries it hands the rest on as parts: folders that
it has not entered, the remaining names of a huge folder, and files past its allowance. Files that are still
being written go to a part that waits.
"""

import errno
import os
import stat
import time

from enrichd import Found, Scan
from enrichd_workers.sources.parts import PART_FILES, Allowance, Parts
from enrichd_workers.sources.paths import exact, found_at, from_exact, path_of, readable
from enrichd_workers.sources.selection import OWN_DATA_NOTE, Selection
from enrichd_workers.sources.tree import Skipped, Tree, is_data_folder, unreadable_source

TASK_ENTRIES = 3 * PART_FILES
_LONGEST_PATH = 2048  # The catalog's limit. It also bounds the depth, and so the size of a part.
_WAITS = 4  # Each is twice as long as the one before.
_NOT_REGULAR = "It is a pipe, a socket or a device, and not a file."


class FolderScan:
    def __init__(self, scan: Scan, tree: Tree, stable_seconds: float) -> None:
        self._scan = scan
        self._tree = tree
        self._stable_seconds = stable_seconds
        self._selection = Selection(scan)
        self._allowance = Allowance()
        part = scan.part or {"entries": {}}
        self._given: dict[str, list[int] | None] = {
            from_exact(key): stamp for key, stamp in part["entries"].items()
        }
        """The part's paths. One that had to settle comes with the size and time that it had before."""
        self._waits: int = part.get("waits", 0)
        self._handed_on = Parts(scan)
        self._unsettled = Parts(scan, waits=self._waits + 1)
        self._folders = [] if scan.part else [""]
        self._found: list[Found] = []
        self._seen = 0

    def run(self) -> None:
        for path in self._given:
            self._revisit(path)
        while self._folders and self._seen < TASK_ENTRIES:
            self._list(self._folders.pop())
        # Two parts, so that the tasks double until every replica has one. The larger folders, which tend to
        # lie at the bottom of the stack, are dealt evenly.
        for share in (self._folders[::2], self._folders[1::2]):
            for folder in share:
                self._handed_on.add(exact(folder))
            self._handed_on.flush()
        self._offer()
        self._handed_on.flush()
        self._unsettled.flush()

    def _revisit(self, path: str) -> None:
        try:
            status = self._tree.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                self._folders.append(path)
            else:
                self._consider(path, status)
        except (OSError, Skipped) as error:
            self._report(path, error)

    def _list(self, folder: str) -> None:
        try:
            if len(folder) > _LONGEST_PATH:
                raise Skipped(f"Its path is longer than {_LONGEST_PATH} characters. Move it higher up.")
            descriptor = self._tree.open_folder(folder)
            try:
                if is_data_folder(descriptor):
                    self._scan.note(OWN_DATA_NOTE)
                else:
                    self._read_entries(descriptor, folder and folder + "/")
            finally:
                os.close(descriptor)
        except (OSError, Skipped) as error:
            if not folder and isinstance(error, OSError):
                raise unreadable_source(self._tree.name, error) from None
            self._report(folder + "/", error)

    def _read_entries(self, descriptor: int, prefix: str) -> None:
        takes, may_match_under = self._selection.takes, self._selection.glob.may_match_under
        with os.scandir(descriptor) as entries:
            for entry in entries:
                self._seen += 1
                path = prefix + entry.name
                try:
                    if entry.is_dir(follow_symlinks=False):
                        if may_match_under(path):
                            self._enter_later(path)
                    elif not takes(path):
                        if entry.is_symlink() and may_match_under(path):
                            self._refuse_link_to_folder(path)
                    elif self._seen > 2 * TASK_ENTRIES:
                        self._handed_on.add(exact(path))
                    else:
                        self._consider(path, entry.stat(follow_symlinks=False))
                except (OSError, Skipped) as error:
                    self._report(path, error)
                if len(self._found) >= PART_FILES:
                    self._offer()

    def _enter_later(self, folder: str) -> None:
        if len(self._folders) < 2 * PART_FILES:
            self._folders.append(folder)
        else:
            self._handed_on.add(exact(folder))

    def _consider(self, path: str, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode):
            if stat.S_ISLNK(status.st_mode):
                target = self._tree.target(path)
                self._refuse_link_to_folder(path)
                status = self._tree.lstat(target)
            if not stat.S_ISREG(status.st_mode):
                raise Skipped(_NOT_REGULAR)
        self._found.append(found_at(path, status))

    def _refuse_link_to_folder(self, link: str) -> None:
        if self._tree.leads_to_folder(link):
            raise Skipped("It is a link to a folder, which a scan never follows. Scan the folder itself.")

    def _offer(self) -> None:
        offered, self._found = self._found, []
        now, later = self._allowance.divide(self._scan.wanted(offered) if offered else [])
        for found in later:
            self._handed_on.add(exact(path_of(found)), size=found.size)
        if later:
            self._handed_on.flush()
        for found in now:
            self._take(path_of(found), found)

    def _take(self, path: str, found: Found) -> None:
        try:
            with os.fdopen(self._tree.open_file(path), "rb", buffering=4096) as stream:
                before = os.fstat(stream.fileno())
                if not stat.S_ISREG(before.st_mode):
                    raise Skipped(_NOT_REGULAR)
                if wait := self._time_to_settle(path, found, before):
                    return self._postpone(path, before, wait)
                content = self._scan.copy(stream)
                after = os.fstat(stream.fileno())
                if _stamp(after) != _stamp(before) or content.size != found.size:
                    return self._postpone(path, after, self._stable_seconds)
        except (OSError, Skipped) as error:
            return self._report(path, error)
        return self._scan.ingest(found, content)

    def _time_to_settle(self, path: str, found: Found, status: os.stat_result) -> float:
        stamp = _stamp(status)
        earlier = self._given.get(path)
        if stamp != [found.size, found.modified] or (earlier and earlier != stamp):
            return self._stable_seconds or 0.1
        if earlier:  # It rested while its part waited, whatever the clock of the file's server says.
            return 0
        return max(0, self._stable_seconds - max(0, time.time() - status.st_mtime))

    def _postpone(self, path: str, status: os.stat_result, seconds: float) -> None:
        if self._waits >= _WAITS:
            raise Skipped("It is still being written. The next scan takes it if it has settled.")
        self._unsettled.add(exact(path), _stamp(status), delay=seconds * 2**self._waits)

    def _report(self, path: str, error: OSError | Skipped) -> None:
        shown = readable(path)
        if isinstance(error, Skipped):
            self._scan.report(shown, "skipped", str(error))
        elif isinstance(error, FileNotFoundError | NotADirectoryError) or error.errno == errno.ELOOP:
            self._scan.report(shown, "skipped", "It was removed or replaced during the scan.")
        else:
            remedy = (
                f"Let user {os.getuid()} read it" if isinstance(error, PermissionError) else "Check its disk"
            )
            self._scan.report(shown, "failed", f"It cannot be read ({error.strerror}). {remedy}.")


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns]
