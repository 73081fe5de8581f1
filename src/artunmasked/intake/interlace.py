"""Stream an interlaced PNG, which decoders otherwise hold whole, at up to 8 bytes a pixel.

The last of the seven passes is the image's odd rows, at full width, and is filtered like an image of its own.
So it can be wrapped as a plain PNG of half the height, and read row by row.
"""

import struct
import zlib
from collections.abc import Iterator

from artunmasked.intake.containers import png_chunks

_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
_EARLIER_PASSES = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]  # x, y, steps
_PIECE = 16_384  # inflates to 17 MB at most


def odd_rows(data: bytes) -> Iterator[bytes]:
    """Yield, piece by piece, a plain PNG of an interlaced one's odd rows."""
    width, height, depth, colour = struct.unpack_from(">IIBB", data, 16)
    to_skip = 0
    for left, top, across, down in _EARLIER_PASSES:
        if columns := len(range(left, width, across)):
            to_skip += len(range(top, height, down)) * (1 + (columns * _CHANNELS[colour] * depth + 7) // 8)

    yield data[:8] + _chunk(b"IHDR", struct.pack(">IIBB3x", width, height // 2, depth, colour))
    inflater, storer = zlib.decompressobj(), zlib.compressobj(level=0)
    for kind, content in png_chunks(data):
        if kind in (b"PLTE", b"tRNS"):
            yield _chunk(kind, bytes(content))
        elif kind == b"IDAT":
            for start in range(0, len(content), _PIECE):
                rows = inflater.decompress(content[start : start + _PIECE])
                if stored := storer.compress(rows[to_skip:]):
                    yield _chunk(b"IDAT", stored)
                to_skip = max(0, to_skip - len(rows))
    yield _chunk(b"IDAT", storer.flush()) + _chunk(b"IEND", b"")


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", len(content), kind) + content + struct.pack(">I", zlib.crc32(content, zlib.crc32(kind)))
