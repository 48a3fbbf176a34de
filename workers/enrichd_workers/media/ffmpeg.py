"""Runs ffmpeg and ffprobe on one file, and on nothing that the file names."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from enrichd import Unprocessable, Work, available_cpus

MAX_PIXELS = 8192 * 8192  # Twice an 8K frame.

# Only formats that hold their own data. Playlists (hls, dash, concat, sdp) would open other files and URLs.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,dv,eac3,flac,flv,gif,h264,hevc,ivf,loas,m4v,matroska,mov,mp3,"
    "mpc,mpc8,mpeg,mpegts,mpegvideo,mxf,nut,ogg,rm,tta,voc,w64,wav,wtv,wv,yuv4mpegpipe"
)
_LOG_BYTES = 16 * 1024  # A damaged file can fill the log with one complaint for each packet.
_CUT_SHORT = re.compile("partial file|ended prematurely|moov atom not found", re.IGNORECASE)
_REASONS = (
    (
        re.compile("not on whitelist"),
        "The file is a playlist, or otherwise not self-contained audio or video.",
    ),
    (_CUT_SHORT, "The file is cut short. Copy it again from its source."),
    (
        re.compile("exceeds specified max pixel count"),
        f"The video's frames have more than {MAX_PIXELS:,} pixels. Scale it down first.",
    ),
)
_NOT_THE_FILES_FAULT = re.compile(
    "No space left|Cannot allocate memory|Resource temporarily unavailable|error while loading shared"
)
_OLD_OR_PARTIAL_BUILD = re.compile("(Unknown encoder|Unrecognized option|No such filter:) '[^']*'")


def require(program: str = "ffmpeg") -> str:
    if path := shutil.which(program):
        return path
    raise Unprocessable(
        f"{program} is not installed. Install ffmpeg (`apt install ffmpeg` or `brew install ffmpeg`), "
        "then run `enrichd reprocess --failed`."
    )


def reading(file: Path) -> list[str]:
    """The arguments that open `file` safely."""
    guards = ["-protocol_whitelist", "file", "-format_whitelist", _FORMATS]
    return [*guards, "-i", f"file:{file}"]


def pixel_limit() -> list[str]:
    """Goes before `reading`, so that a decoder refuses a huge frame before it allocates one."""
    return ["-max_pixels", str(MAX_PIXELS)]


@contextmanager
def running(program: str, arguments: Sequence[str], work: Work | None = None) -> Iterator[IO[bytes]]:
    """Yields the program's output. With `work`, a file that could be read only in part is marked `truncated`."""
    command = [require(program), "-hide_banner", "-loglevel", "error", *arguments]
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
        ) as process:
            assert process.stdout
            try:
                yield process.stdout
            except BaseException:
                process.kill()
                raise
        log.seek(max(0, log.seek(0, 2) - _LOG_BYTES))
        complaints = log.read().decode(errors="replace")
    if process.returncode:
        raise _failure(program, process.returncode, complaints)
    if work and _CUT_SHORT.search(complaints):
        work.set("truncated", True)


def convert(work: Work, output: Sequence[str], *, start: float = 0, video: bool = False) -> None:
    """Runs ffmpeg on the task's file. The same input gives the same bytes, with no tag such as a location."""
    threads = ["-threads", str(available_cpus())]
    arguments = [
        *("-y", "-filter_threads", threads[1], *threads),
        *(pixel_limit() if video else ()),
        *(("-ss", f"{start:.3f}") if start else ()),
        *reading(work.local_path()),
        *(*threads, "-map_metadata", "-1", "-map_chapters", "-1", "-fflags", "+bitexact"),
        *output,
    ]
    with running("ffmpeg", arguments, work) as nothing:
        nothing.read()


def _failure(program: str, status: int, complaints: str) -> Exception:
    """ffmpeg's own words stay out of a reason, as they hold paths and pieces of the file."""
    if trouble := _NOT_THE_FILES_FAULT.search(complaints):
        return RuntimeError(f"{program} failed: {trouble[0]}. Give the worker more memory or disk.")
    if status < 0 or status == 255:  # ffmpeg catches SIGTERM and exits with 255.
        return RuntimeError(f"{program} was stopped by a signal. It may have run out of memory.")
    if lack := _OLD_OR_PARTIAL_BUILD.search(complaints):
        return Unprocessable(f"This ffmpeg reports: {lack[0]}. Install a full build of ffmpeg 5.1 or later.")
    for pattern, reason in _REASONS:
        if pattern.search(complaints):
            return Unprocessable(reason)
    return Unprocessable("The file is damaged, or is not audio or video that ffmpeg can read.")
