"""Opens pictures safely and hands them over upright, in sRGB and no larger than asked for."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, BinaryIO

from PIL import Image, ImageFile, UnidentifiedImageError

from enrichd import Unprocessable, Work
from enrichd_workers.documents.reading import damaged, empty
from enrichd_workers.images import heif

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

# Pillow's name for each type. Left out are formats that run a program (EPS) and drawings (SVG, WMF).
# The first five come first because Pillow loads all of its plugins to try any later one.
_FORMATS = {
    "image/jpeg": "JPEG",
    "image/png": "PNG",
    "image/gif": "GIF",
    "image/bmp": "BMP",
    "image/x-portable-*": "PPM",
    "image/tiff": "TIFF",
    "image/webp": "WEBP",
    "image/avif": "AVIF",
    "image/jp2": "JPEG2000",
    "image/vnd.adobe.photoshop": "PSD",
    "image/vnd.microsoft.icon": "ICO",
}
PICTURE_TYPES = [*_FORMATS, "image/heic", "image/heif"]
"""The types that `load_picture` reads, for a worker's `handles`."""

# Decoding costs up to 4 bytes a pixel. A JPEG is decoded at a fraction of its size, so it may be
# twice as large, which admits the 200-megapixel photos of recent phones.
MAX_DECODED_PIXELS = 125_000_000
Image.MAX_IMAGE_PIXELS = MAX_DECODED_PIXELS  # Pillow warns here, and refuses to open at twice this.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")  # Remarks on odd EXIF data.

_ORIENTATION = 0x0112
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error)


def load_picture(work: Work, longest: int) -> Image.Image:
    """The task's picture (its first frame), with no side above `longest`. It is never enlarged."""
    with work.open() as stream, opened(stream) as image:
        return upright(image, longest)


@contextmanager
def opened(stream: BinaryIO) -> Iterator[ImageFile.ImageFile]:
    """Reads the header only. A fault in decoding, here or inside the block, becomes `Unprocessable`."""
    if not stream.read(1):
        raise empty()
    formats = [_heif_plugin()] if heif.is_heif(stream) else list(_FORMATS.values())
    try:
        with Image.open(stream, formats=formats) as image:
            yield image
    except UnidentifiedImageError as error:
        raise Unprocessable(
            "The file is not a picture that can be read: its header is missing or damaged. "
            "Replace it with a good copy."
        ) from error
    except Image.DecompressionBombError as error:
        raise _too_large(2 * MAX_DECODED_PIXELS) from error
    except DECODING_ERRORS as error:
        if isinstance(error, OSError) and error.errno:  # The disk or the network, and not the picture.
            raise
        raise damaged("picture") from error


def upright(image: Image.Image, longest: int, *, grey: bool = False) -> Image.Image:
    """Decodes the current frame of an `opened` picture, to RGB or grey. The result carries no metadata."""
    scale = min(1, longest / max(image.size))
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    image.draft("L" if grey else None, size)
    if image.width * image.height > MAX_DECODED_PIXELS:
        raise _too_large(MAX_DECODED_PIXELS)
    # Loading comes first, as the TIFF and HEIF decoders turn the pixels themselves and then say 1.
    image.load()
    turn = _TURNS.get(orientation_of(exif_of(image)))
    # Shrinking comes before the other steps, which then cost almost nothing.
    picture = _resizable(image)
    if picture.size != size:
        picture = picture.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    picture = _on_white(picture)
    picture = picture.convert("L") if grey else _in_srgb(picture, image.info.get("icc_profile"))
    picture = picture if turn is None else picture.transpose(turn)
    picture.info = {}
    return picture


def as_jpeg(picture: Image.Image, quality: int) -> bytes:
    picture.save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def exif_of(image: Image.Image) -> Image.Exif:
    """What the header holds; nothing when it is garbled, since the pixels may still be good."""
    try:
        # The PNG plugin's own method decodes the whole picture to look behind it.
        return Image.Image.getexif(image)
    except DECODING_ERRORS:
        return Image.Exif()


def orientation_of(exif: Image.Exif) -> int:
    value = exif.get(_ORIENTATION)
    return int(value) if value in _TURNS else 1


def _resizable(image: Image.Image) -> Image.Image:
    """Pillow resamples neither palettes nor single bits, and clips deep greys where it should scale."""
    if image.mode.startswith("I;16"):
        return image.convert("I").point(lambda value: value / 257).convert("L")
    if image.mode in ("I", "F"):
        brightest = image.getextrema()[1]
        factor = 255 / brightest if isinstance(brightest, int | float) and brightest > 0 else 1
        return image.point(lambda value: value * factor).convert("L")
    if image.has_transparency_data and image.mode not in ("RGBA", "LA"):
        return image.convert("RGBA")
    if image.mode in ("1", "P"):
        return image.convert("L" if image.mode == "1" else "RGB")
    return image


def _on_white(picture: Image.Image) -> Image.Image:
    if picture.mode not in ("RGBA", "LA"):
        return picture
    paper = Image.new("RGB", picture.size, "white")
    paper.paste(picture, mask=picture)
    return paper


def _in_srgb(picture: Image.Image, profile: object) -> Image.Image:
    """Always a new picture, which outlives the file."""
    known = isinstance(profile, bytes) and picture.mode in ("RGB", "CMYK")
    if known and (transform := _to_srgb(profile, picture.mode)):
        return transform.apply(picture)
    return picture.convert("RGB")


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None for a profile that is sRGB already, or broken."""
    from PIL import ImageCms

    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if "sRGB" in ImageCms.getProfileDescription(source):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None


def _heif_plugin() -> str:
    try:
        import pillow_heif
    except ImportError as error:
        raise Unprocessable(
            "HEIC pictures need a decoder that is not installed. Install enrichd with its `heic` extra, "
            "then run `enrichd reprocess` on the failed tasks."
        ) from error
    if "HEIF" not in Image.OPEN:
        pillow_heif.register_heif_opener(depth_images=False, aux_images=False)
    return "HEIF"


def _too_large(limit: int) -> Unprocessable:
    return Unprocessable(f"The picture has more than {limit // 10**6} megapixels. Add a smaller copy.")
