"""Turns a video's frames into what any screen shows: upright, square pixels, 8 bits, even sides."""

from functools import cache

from enrichd_workers.media import ffmpeg
from enrichd_workers.media.probe import Video

_TONE_MAP = (
    "setparams=color_primaries=bt2020:colorspace=bt2020nc,"  # HDR uses these, though some files do not say so.
    "zscale=transfer=linear:npl=100,format=gbrpf32le,zscale=primaries=bt709,tonemap=hable:desat=0,"
    "zscale=transfer=bt709:matrix=bt709:range=tv,format=yuv420p"
)


def shown_size(video: Video, longest: int) -> tuple[int, int]:
    """The displayed size, shrunk to fit `longest` and rounded down to the even sides that H.264 needs."""
    width, height = video.width * video.pixel_aspect, float(video.height)
    if video.rotation in (90, 270):
        width, height = height, width
    scale = min(1, longest / max(width, height))
    return max(2, round(width * scale) // 2 * 2), max(2, round(height * scale) // 2 * 2)


def is_plain(video: Video, longest: int) -> bool:
    """Whether the stored frames need no filter."""
    return (
        video.pixel_format in ("yuv420p", "yuvj420p")
        and not (video.rotation or video.flipped or video.hdr or video.interlaced)
        and shown_size(video, longest) == (video.width, video.height)
    )


def filters(video: Video, longest: int, *, jpeg: bool = False) -> str:
    """ffmpeg has already turned the frames when they reach these filters."""
    width, height = shown_size(video, longest)
    steps = ["yadif"] if video.interlaced else []
    steps.append(f"scale={width}:{height},setsar=1")
    if video.hdr and _can_tone_map():
        steps.append(_TONE_MAP)
    # JPEG has no field for the colour matrix, and viewers assume BT.601.
    steps.append("scale=out_color_matrix=bt601,format=yuvj420p" if jpeg else "format=yuv420p")
    return ",".join(steps)


@cache
def _can_tone_map() -> bool:
    """Some builds lack zscale. With them HDR video comes out paler, which beats not at all."""
    with ffmpeg.running("ffmpeg", ["-filters"]) as output:
        return b" zscale " in output.read()
