"""Reads the size, turn and EXIF data of a HEIC or HEIF picture from its boxes, which needs no decoder.

The layout is that of ISO/IEC 23008-12: a `meta` box lists items, their places and their properties.
"""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from enrichd_workers.documents.boxes import boxes
from enrichd_workers.documents.reading import damaged

_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"}
_MAX_HEADER_BYTES = 4 * 1024 * 1024  # Real ones hold a few kilobytes.


@dataclass
class Header:
    width: int = 0
    height: int = 0
    flipped: bool = False
    rotation: int = 0
    """Clockwise degrees, applied after the flip."""
    exif: bytes = b""


def is_heif(stream: BinaryIO) -> bool:
    stream.seek(0)
    head = stream.read(32)
    stream.seek(0)
    return head[4:8] == b"ftyp" and head[8:12] in _BRANDS and b"avif" not in head


def read_header(stream: BinaryIO) -> Header:
    try:
        length = next(length for kind, length in boxes(stream) if kind == b"meta")
        meta = dict(_children(stream.read(min(length, _MAX_HEADER_BYTES))[4:]))
        header = Header()
        for kind, body in _primary_properties(meta):
            _apply(header, kind, body)
        if not header.width or not header.height:
            raise ValueError("The main picture has no size.")
        header.exif = _exif(meta, stream)
    except (StopIteration, LookupError, ValueError, ArithmeticError, struct.error) as error:
        raise damaged("picture") from error
    return header


def _apply(header: Header, kind: bytes, body: bytes) -> None:
    if kind == b"ispe":
        header.width, header.height = struct.unpack_from(">II", body, 4)
    elif kind == b"clap":  # Encoders pad a picture to whole blocks, and crop it here.
        width, per_width, height, per_height = struct.unpack_from(">IIII", body)
        header.width, header.height = width // per_width, height // per_height
    elif kind == b"irot":  # Quarter turns, anticlockwise.
        header.rotation = (header.rotation - 90 * (body[0] & 3)) % 360
    elif kind == b"imir":  # 1 swaps left and right; 0 swaps top and bottom, which is that and a half turn.
        header.flipped = not header.flipped
        header.rotation = ((0 if body[0] & 1 else 180) - header.rotation) % 360


def _primary_properties(meta: dict[bytes, bytes]) -> Iterator[tuple[bytes, bytes]]:
    primary = int.from_bytes(meta[b"pitm"][4:])
    inner = dict(_children(meta[b"iprp"]))
    properties = _children(inner[b"ipco"])
    links = io.BytesIO(inner[b"ipma"])
    version, wide = _number(links, 1), _number(links, 3) & 1
    for _ in range(_number(links, 4)):
        item = _number(links, 4 if version else 2)
        for _ in range(_number(links, 1)):
            position = _number(links, 2) & 0x7FFF if wide else _number(links, 1) & 0x7F
            if item == primary and position:
                yield properties[position - 1]


def _exif(meta: dict[bytes, bytes], stream: BinaryIO) -> bytes:
    listing = meta[b"iinf"]
    for _, entry in _children(listing[8 if listing[0] else 6 :]):
        after_id = 8 if entry[0] > 2 else 6
        if entry[after_id + 2 : after_id + 6] == b"Exif":
            data = _item(int.from_bytes(entry[4:after_id]), meta, stream)
            return data[4 + int.from_bytes(data[:4]) :]
    return b""


def _item(wanted: int, meta: dict[bytes, bytes], stream: BinaryIO) -> bytes:
    places = io.BytesIO(meta[b"iloc"])
    version = _number(places, 4) >> 24
    offset_size, length_size = divmod(_number(places, 1), 16)
    base_size, index_size = divmod(_number(places, 1), 16)
    id_size = 4 if version == 2 else 2
    if not length_size:
        return b""
    for _ in range(_number(places, id_size)):
        item = _number(places, id_size)
        in_header = version and _number(places, 2) & 15 == 1
        _number(places, 2)  # The file that holds the data. No other is ever read.
        base, data = _number(places, base_size), bytearray()
        for _ in range(_number(places, 2)):
            _number(places, index_size if version else 0)
            offset, length = _number(places, offset_size), _number(places, length_size)
            if item == wanted:
                source = io.BytesIO(meta[b"idat"]) if in_header else stream
                source.seek(base + offset)
                data += source.read(min(length, _MAX_HEADER_BYTES - len(data)))
        if item == wanted:
            return bytes(data)
    return b""


def _children(body: bytes) -> list[tuple[bytes, bytes]]:
    stream = io.BytesIO(body)
    return [(kind, stream.read(length)) for kind, length in boxes(stream)]


def _number(stream: BinaryIO, size: int) -> int:
    if len(data := stream.read(size)) < size:
        raise ValueError("A box ends early.")
    return int.from_bytes(data)
