"""Reads a picture's size, turn, date, device and place from its header, without decoding it."""

from contextlib import suppress
from typing import Any, BinaryIO

from PIL import Image

from enrichd import Handles, Work, Worker
from enrichd_workers.images import heif
from enrichd_workers.images.exif import properties_of
from enrichd_workers.images.loading import DECODING_ERRORS, PICTURE_TYPES, exif_of, opened, orientation_of

# What shows each EXIF orientation upright: a left-right flip, then so many degrees clockwise.
_CORRECTIONS = {
    1: (False, 0),
    2: (True, 0),
    3: (False, 180),
    4: (True, 180),
    5: (True, 270),
    6: (False, 90),
    7: (True, 90),
    8: (False, 270),
}
_ORIENTATIONS = {correction: orientation for orientation, correction in _CORRECTIONS.items()}


class ImageMetadata(Worker):
    handles = Handles(mime_types=PICTURE_TYPES)

    def execute(self, work: Work) -> None:
        with work.open() as stream:
            properties = _from_boxes(stream) if heif.is_heif(stream) else _from_pillow(stream)
        for name, value in properties.items():
            work.set(name, value)


def _from_pillow(stream: BinaryIO) -> dict[str, Any]:
    with opened(stream) as image:
        exif = exif_of(image)
        orientation = orientation_of(exif)
        width, height = image.size
        if image.format == "TIFF" and orientation >= 5:  # For TIFF alone, Pillow gives the turned size.
            width, height = height, width
        return _geometry(width, height, orientation) | properties_of(exif)


def _from_boxes(stream: BinaryIO) -> dict[str, Any]:
    header, exif = heif.read_header(stream), Image.Exif()
    with suppress(*DECODING_ERRORS):
        exif.load(header.exif)
    # Viewers turn a HEIC by its boxes, whatever its EXIF orientation says.
    orientation = _ORIENTATIONS[header.flipped, header.rotation]
    return _geometry(header.width, header.height, orientation) | properties_of(exif)


def _geometry(width: int, height: int, orientation: int) -> dict[str, Any]:
    flipped, rotation = _CORRECTIONS[orientation]
    sideways = rotation in (90, 270)
    return {
        "width": width,
        "height": height,
        "displayWidth": height if sideways else width,
        "displayHeight": width if sideways else height,
        "orientation": orientation,
        "rotation": rotation,
        "flipped": flipped,
    }
