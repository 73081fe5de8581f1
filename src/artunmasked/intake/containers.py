"""Walk the structure of image files, for what decoders do not report.

Above all, whether a file is whole: a decoder stops at the first frame, and may fill in what is missing.
Every function here raises `EOFError` where the structure runs past the end of the data.
"""

import re
import struct
from collections.abc import Container, Iterator
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

EXIF_HEADER = b"Exif\0\0"
JPEG_SCAN, JPEG_END = b"\xff\xda", b"\xff\xd9"
_C2PA_BOX = b"uuid" + bytes.fromhex("d8fec3d61b0e483c92975828877ec481")
_JPEG_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_TIFF_INTEGERS = {3: "u2", 4: "u4", 16: "u8"}
_TIFF_BYTES = (1, 2, 7)
_TIFF_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 7: 1, 16: 8}


class Tag(IntEnum):
    """The TIFF and EXIF tags that we read."""

    WIDTH = 256
    HEIGHT = 257
    COMPRESSION = 259
    PHOTOMETRIC = 262
    MAKE = 271
    MODEL = 272
    STRIP_OFFSETS = 273
    ORIENTATION = 274
    STRIP_LENGTHS = 279
    TILE_OFFSETS = 324
    TILE_LENGTHS = 325
    EXTRA_SAMPLES = 338
    SUBSAMPLING = 530
    EXIF = 34665
    USER_COMMENT = 37510
    C2PA = 52545


def require(data: bytes | bytearray, length: int) -> None:
    """Check that the data is at least this long."""
    if len(data) < length:
        raise EOFError


def unpack(layout: str, data: bytes | bytearray, offset: int) -> tuple[Any, ...]:
    """Read fields at an offset."""
    require(data, offset + struct.calcsize(layout))
    return struct.unpack_from(layout, data, offset)


def jpeg_frame(data: bytes) -> tuple[int, int, int]:
    """Return the width, the height and the offset of the first scan."""
    offset = width = height = 0
    while marker := _JPEG_SEGMENT.search(data, offset):
        offset = marker.end()
        if marker[0] == JPEG_SCAN:
            return width, height, marker.start()
        if marker[0][1] in _JPEG_FRAMES:
            height, width = unpack(">HH", data, offset + 3)
        offset += unpack(">H", data, offset)[0]
    raise EOFError


def png_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yield each chunk's type and content."""
    offset, kind = 8, b""
    while kind != b"IEND":
        length, kind = unpack(">I4s", data, offset)
        require(data, offset + length + 12)
        yield kind, memoryview(data)[offset + 8 : offset + 8 + length]
        offset += length + 12


def png_without(data: bytes, kinds: Container[bytes]) -> bytes:
    """Return a copy of a PNG that lacks the chunks of these types."""
    kept, offset = bytearray(data[:8]), 8
    for kind, content in png_chunks(data):
        if kind not in kinds:
            kept += memoryview(data)[offset : offset + len(content) + 12]
        offset += len(content) + 12
    return bytes(kept)


def webp_chunks(data: bytes) -> Iterator[bytes]:
    """Yield each chunk's type."""
    offset = 12
    while offset + 8 <= len(data):
        kind, length = unpack("<4sI", data, offset)
        yield kind
        offset += 8 + length + length % 2


def gif_canvas(data: bytes) -> tuple[int, int]:
    """Check that every frame is there. Return the canvas's size, grown if need be to hold the first frame."""

    def palette_length(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    frames = []
    try:
        offset = 13 + palette_length(data[10])
        while data[offset] in b"!,":  # an extension or a frame
            if data[offset] == ord(","):
                frames.append(offset)
                offset += 9 + palette_length(data[offset + 9])
            offset += 2
            while data[offset]:
                offset += data[offset] + 1
            offset += 1
    except IndexError:
        raise EOFError from None
    canvas_width, canvas_height = unpack("<2H", data, 6)
    left, top, width, height = unpack("<4H", data, frames[0] + 1)
    return max(canvas_width, left + width), max(canvas_height, top + height)


def check_boxes(data: bytes) -> bool:
    """Check that the boxes which hold an AVIF or HEIC image are whole, and return whether one holds C2PA.

    Phones append other things after them.
    """
    offset, has_c2pa = 0, False
    while offset + 8 <= len(data):
        length, kind = unpack(">I4s", data, offset)
        if length == 1:
            (length,) = unpack(">Q", data, offset + 8)
        if kind in (b"ftyp", b"meta", b"moov", b"mdat"):
            require(data, offset + length)
        has_c2pa |= data.startswith(_C2PA_BOX, offset + 4)
        offset += length or len(data)  # a length of 0 means the rest of the file
    return has_c2pa


def tiff_tags(data: bytes | bytearray, directory: int | None = None) -> dict[int, NDArray[Any]]:
    """Return the integer and text tags of a TIFF file or an EXIF block, as views of the data.

    They are the first page's, or those of the directory at an offset.
    """
    order = "<" if data[:2] == b"II" else ">"
    big = unpack(f"{order}H", data, 2) == (43,)
    counter, word, word_size = ("Q", "Q", 8) if big else ("H", "I", 4)
    start = unpack(order + word, data, word_size)[0] if directory is None else directory
    (entries,) = unpack(order + counter, data, start)
    start += struct.calcsize(counter)
    entry_size = 4 + 2 * word_size
    end = start + entries * entry_size
    require(data, end + word_size)
    tags = {}
    for entry in range(start, end, entry_size):
        tag, kind, count, offset = unpack(f"{order}HH{word}{word}", data, entry)
        length = count * _TIFF_SIZES.get(kind, 0)
        if length <= word_size:
            offset = entry + 4 + word_size
        if offset <= len(data) or kind in _TIFF_INTEGERS:  # a stray pointer to metadata is no reason to refuse
            require(data, offset + length)
        if kind in _TIFF_INTEGERS and count:
            tags[tag] = np.frombuffer(data, order + _TIFF_INTEGERS[kind], count, offset)
        elif kind in _TIFF_BYTES and count and offset <= len(data):
            tags[tag] = np.frombuffer(data, np.uint8, count, offset)
    return tags
