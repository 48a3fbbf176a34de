"""Which paths a batch takes."""

from enrichd import Glob, Scan

OWN_DATA_NOTE = "The source holds enrichd's own data, which was left out."


class Selection:
    """The batch's glob. It notes on the batch when `**/x` misses a file that its author surely meant."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self.glob = Glob(scan.pattern)
        self._meant = self.glob.with_optional_folders()

    def takes(self, path: str) -> bool:
        if self.glob.matches(path):
            return True
        if self._meant and self._meant.matches(path):
            exact = self._meant.pattern
            short = exact.replace("{,**/}*", "**").replace("{,**/}", "**")
            self._scan.note(
                f"{self.glob.pattern!r} misses top-level files, as '**/' stands for at least one folder. "
                f"Write {short!r} or {exact!r} to take them too."
            )
            self._meant = None
        return False
