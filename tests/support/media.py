"""Small audio and video files, made with ffmpeg and espeak-ng, and ways to look inside them."""

import io
import json
import struct
import subprocess

from PIL import Image

TONE = "-f lavfi -i sine=frequency=440:duration={seconds}"
# Red above blue, with a green corner at the top left: every turn and mirror of it looks different.
CARD = (
    "-f lavfi -i color=blue:size={size}:rate={rate}:duration={seconds},format=yuv444p,"
    "drawbox=w=iw:h=ih/2:color=red:t=fill,drawbox=w=iw/2:h=ih/2:color=lime:t=fill"
)


def ffmpeg(output, *arguments):
    """Each argument is split at spaces unless it is a path or a list."""
    words = []
    for argument in arguments:
        words += (
            argument.split()
            if isinstance(argument, str)
            else argument
            if isinstance(argument, list)
            else [argument]
        )
    subprocess.run(["ffmpeg", "-v", "error", "-y", *words, output], check=True, stdin=subprocess.DEVNULL)
    return output


def tone(output, options="", *, seconds=1):
    return ffmpeg(output, TONE.format(seconds=seconds), options)


def video(output, options="-pix_fmt yuv420p", *, seconds=1, size="96x64", rate=10, sound=True):
    inputs = [
        CARD.format(size=size, rate=rate, seconds=seconds),
        TONE.format(seconds=seconds) if sound else "",
    ]
    return ffmpeg(output, *inputs, options)


def turned(mp4, a, b, c, d):
    """Writes a display matrix into the first track's header, as a phone does."""
    data = bytearray(mp4.read_bytes())
    one = 1 << 16
    struct.pack_into(
        ">9i", data, data.index(b"tkhd") + 44, a * one, b * one, 0, c * one, d * one, 0, 0, 0, 1 << 30
    )
    mp4.write_bytes(data)
    return mp4


def speech(output, text, language="en"):
    spoken = output.with_suffix(".spoken.wav")
    subprocess.run(["espeak-ng", "-v", language, "-s", "130", "-g", "4", "-w", spoken, text], check=True)
    ffmpeg(output, "-i", spoken)
    spoken.unlink()
    return output


def saved(derived, folder):
    (file := folder / f"{derived.dtype}-{derived.index}").write_bytes(derived.data)
    return file


def inspect(file):
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_format", "-show_streams", file]
    report = json.loads(subprocess.check_output(command))
    return {stream["codec_type"]: stream for stream in report["streams"]} | {"format": report["format"]}


def stored_frame(file):
    """The first frame, as a player that knows nothing of rotation shows it. The whole file must decode."""
    command = ["ffmpeg", "-v", "error", "-xerror", "-noautorotate", "-i", file, "-f", "null", "-"]
    return subprocess.check_output([*command, "-frames:v", "1", "-c:v", "png", "-f", "image2pipe", "-"])


def corners(picture):
    """The strongest colour in each quarter, as `r`, `g` or `b`, in reading order."""
    quarters = Image.open(io.BytesIO(picture)).convert("RGB").resize((2, 2), Image.Resampling.BOX)
    pixels = [quarters.getpixel((x, y)) for y in (0, 1) for x in (0, 1)]
    return "".join("rgb"[pixel.index(max(pixel))] for pixel in pixels)
