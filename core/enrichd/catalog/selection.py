"""The `path` that people give to narrow a feed or a reprocessing."""

from collections.abc import Callable

from enrichd.globs import Glob


def path_test(pattern: str | None) -> Callable[[str | None], bool]:
    """Accepts the file that `pattern` names, anything in that folder, and whatever it matches as a glob."""
    if not pattern:
        return lambda _: True
    folder = f"{pattern.rstrip('/')}/"
    glob = Glob(pattern) if "*" in pattern or "?" in pattern or "{" in pattern else None
    return lambda path: (
        path is not None
        and (path == pattern or path.startswith(folder) or (glob is not None and glob.matches(path)))
    )
