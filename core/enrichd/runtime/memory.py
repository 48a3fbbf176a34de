"""How much memory a child uses (measured on Linux only) and may use, and how often garbage is collected."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from enrichd.errors import InvalidInput

MEBIBYTE = 1024 * 1024
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SUPERVISOR_BYTES = 64 * MEBIBYTE


@contextmanager
def rare_collections() -> Iterator[None]:
    """Imports and chunks make many objects and few cycles, so the usual collections cost time and free nothing."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
        gc.unfreeze()


def used_bytes(pid: int) -> int:
    """Resident memory, less mapped files. An rlimit would refuse Java and ONNX, which reserve far more."""
    try:
        _, resident, shared, *_ = Path(f"/proc/{pid}/statm").read_text().split()
    except (OSError, ValueError):
        return 0
    return (int(resident) - int(shared)) * _PAGE_BYTES


def helpers_bytes(pid: int) -> int:
    """What the programs that a child started use, such as ffmpeg. Finding them reads every process's entry."""
    import psutil  # Only long tasks need it, and an idle pod stays smaller without it.

    try:
        return sum(used_bytes(helper.pid) for helper in psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return 0


def limit_bytes() -> int:
    """ENRICHD_TASK_MEMORY_MB, or else what the pod's limit leaves, up to three quarters of the machine."""
    if chosen := os.environ.get("ENRICHD_TASK_MEMORY_MB"):
        if not chosen.isdecimal() or not int(chosen):
            raise InvalidInput(f"ENRICHD_TASK_MEMORY_MB is {chosen!r}. Set it to a number, such as 2048.")
        return int(chosen) * MEBIBYTE
    limits = [os.sysconf("SC_PHYS_PAGES") * _PAGE_BYTES * 3 // 4]
    for file in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(max(int(Path(file).read_text()) - _SUPERVISOR_BYTES, _SUPERVISOR_BYTES))
    return min(limits)
