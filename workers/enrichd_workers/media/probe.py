"""What a media file holds, according to ffprobe."""

import json
import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from enrichd import Unprocessable, Work
from enrichd_workers.media import ffmpeg

_ENTRIES = (
    "format=format_name,duration:format_tags:stream_tags:stream_disposition=default,attached_pic:stream_side_data"
    ":stream=index,codec_type,codec_name,codec_tag_string,width,height,sample_aspect_ratio,pix_fmt,field_order,"
    "color_transfer,avg_frame_rate,sample_rate,channels:packet=size:packet_side_data=side_data_type"
)
_DRM_TAGS = {"drms", "drmi", "aavd", "enca", "encv"}

Json = dict[str, Any]


@dataclass(frozen=True)
class Audio:
    index: int
    codec: str
    sample_rate: int
    channels: int


@dataclass(frozen=True)
class Video:
    """`width` and `height` are as stored. To show a frame, mirror it if `flipped`, then turn it clockwise."""

    index: int
    codec: str
    width: int
    height: int
    pixel_format: str = "yuv420p"
    pixel_aspect: float = 1
    rotation: int = 0
    flipped: bool = False
    frame_rate: float | None = None
    interlaced: bool = False
    hdr: bool = False


@dataclass(frozen=True)
class Media:
    container: str
    duration: float | None
    tags: dict[str, str]
    """With names in lower case."""
    audio: Audio | None
    video: Video | None
    """Never an audio file's cover art."""


def probe(work: Work) -> Media:
    if work.element.size == 0:
        raise Unprocessable("The file is empty.")
    # Encryption shows only on packets, so the first few are listed too.
    arguments = ["-of", "json", "-show_entries", _ENTRIES, "-read_intervals", "%+#4", *ffmpeg.pixel_limit()]
    with ffmpeg.running("ffprobe", [*arguments, *ffmpeg.reading(work.local_path())]) as output:
        report = output.read()
    return described(json.loads(report.decode(errors="replace"), strict=False))


def described(report: Json) -> Media:
    streams, container = report.get("streams", []), report.get("format", {})
    notes = (note for packet in report.get("packets", []) for note in packet.get("side_data_list", []))
    if any("Encryption" in note.get("side_data_type", "") for note in notes) or any(
        stream.get("codec_tag_string") in _DRM_TAGS for stream in streams
    ):
        raise Unprocessable("The file is encrypted. Add a copy without DRM.")
    audio, video = _main(streams, "audio"), _main(streams, "video")
    if not (audio or video) or not report.get("packets"):
        raise Unprocessable("The file holds no audio or video that can be read. It may be cut short.")
    # Ogg keeps its tags on the stream, where a video has only the track's own name.
    tags = (audio.get("tags", {}) if audio and not video else {}) | container.get("tags", {})
    return Media(
        container=container.get("format_name", "").partition(",")[0],
        duration=_ratio(container.get("duration")),
        tags={name.lower(): value.strip() for name, value in tags.items()},
        audio=_audio(audio) if audio else None,
        video=_video(video) if video else None,
    )


def measured_duration(file: Path) -> float | None:
    """Reads to the end without decoding. A browser's recording states no duration in its header."""
    end = 0.0
    arguments = ["-of", "csv=p=0", "-show_entries", "packet=pts_time,duration_time", *ffmpeg.pixel_limit()]
    with ffmpeg.running("ffprobe", [*arguments, *ffmpeg.reading(file)]) as output:
        for line in output:
            start, length, *_ = *line.decode().strip().split(","), ""
            # A camera's raw stream has no timestamps: each packet follows the last.
            end = max(end, (end if start == "N/A" else _ratio(start) or 0) + (_ratio(length) or 0))
    return end or None


def _main(streams: list[Json], kind: str) -> Json | None:
    playable = [
        stream
        for stream in streams
        if stream.get("codec_type") == kind
        and stream.get("codec_name")
        and not stream["disposition"]["attached_pic"]
        and (kind == "video" or stream.get("channels"))
    ]
    return max(playable, key=lambda stream: stream["disposition"]["default"], default=None)


def _audio(stream: Json) -> Audio:
    return Audio(stream["index"], stream["codec_name"], int(stream["sample_rate"]), stream["channels"])


def _video(stream: Json) -> Video:
    if not 0 < stream.get("width", 0) * stream.get("height", 0) <= ffmpeg.MAX_PIXELS:
        raise Unprocessable(
            f"The video's frames are damaged, or have more than {ffmpeg.MAX_PIXELS:,} pixels. Export it again."
        )
    matrices = [note["displaymatrix"] for note in stream.get("side_data_list", []) if "displaymatrix" in note]
    rotation, flipped = _turn(matrices[0]) if matrices else (0, False)
    return Video(
        index=stream["index"],
        codec=stream["codec_name"],
        width=stream["width"],
        height=stream["height"],
        pixel_format=stream.get("pix_fmt", ""),
        pixel_aspect=_ratio(stream.get("sample_aspect_ratio")) or 1,
        rotation=rotation,
        flipped=flipped,
        frame_rate=_ratio(stream.get("avg_frame_rate")),
        interlaced=stream.get("field_order") in ("tt", "bb", "tb", "bt"),
        hdr=stream.get("color_transfer") in ("smpte2084", "arib-std-b67"),
    )


def _turn(matrix: str) -> tuple[int, bool]:
    """ffprobe's own `rotation` runs anticlockwise and reports a mirror as a half turn."""
    (a, b, _), (c, d, _), _ = (map(int, row.partition(":")[2].split()) for row in matrix.strip().splitlines())
    flipped = a * d - b * c < 0
    sign = -1 if flipped else 1
    return round(math.degrees(math.atan2(sign * b, sign * a))) % 360, flipped


def _ratio(text: str | None) -> float | None:
    """Reads `2.5`, `30000/1001` and `4:3`. ffprobe writes an unknown as `N/A`, `0/0` or `0:1`."""
    try:
        value = float(Fraction((text or "").replace(":", "/")))
    except (ValueError, ZeroDivisionError):
        return None
    return value if value > 0 else None
