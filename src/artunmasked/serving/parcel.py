"""What intake hands to decide, as one tensor of bytes.

It is MessagePack with a fixed schema. Anyone who can reach the server can call decide, so reading it must not
run code or trust a size.
"""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from artunmasked.bundle import Geometry
from artunmasked.intake.prepare import Prepared
from artunmasked.intake.views import OVERVIEW_AREA, OVERVIEW_MAX_SIDE
from artunmasked_client import RequestError
from artunmasked_client.uploads import MAX_ARTISTS

MAX_TEXT_BYTES = 2**16  # in each input of text


class Parcel(msgspec.Struct, frozen=True, kw_only=True):
    """A decoded upload, and the rest of its request as it arrived."""

    source: bytes | None
    uploader: bytes | None
    upload: Prepared
    heat_maps: bool = False
    shortlist: list[bytes] = []
    licensed: list[bytes] = []


def pack(parcel: Parcel) -> NDArray[np.uint8]:
    """Serialise a parcel."""
    return np.frombuffer(msgspec.msgpack.encode(parcel, enc_hook=_from_pixels), np.uint8)


def unpack(packed: NDArray[np.uint8], geometry: Geometry) -> Parcel:
    """Read a parcel, or raise `RequestError` if intake could not have made it."""
    try:
        parcel = msgspec.msgpack.decode(packed.data, type=Parcel, dec_hook=_to_pixels)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise RequestError(f"the parcel did not come from intake: {error}") from error
    overview, tiles = parcel.upload.overview, parcel.upload.tiles
    if not (
        overview.shape[2:] == (3,)
        and 0 < overview.size <= 3 * 2 * OVERVIEW_AREA  # rounding its sides can take a thin one past the area
        and max(overview.shape) <= OVERVIEW_MAX_SIDE
        and parcel.upload.square.shape == (geometry.square, geometry.square, 3)
        and tiles.shape[1:] == (geometry.tile, geometry.tile, 3)
        and 0 < len(tiles) <= geometry.max_tiles
    ):
        raise RequestError("the parcel did not come from intake: its views have the wrong sizes")
    for texts in ([parcel.source or b""], [parcel.uploader or b""], parcel.shortlist, parcel.licensed):
        if len(texts) > MAX_ARTISTS or sum(map(len, texts)) > MAX_TEXT_BYTES:
            raise RequestError("the parcel did not come from intake: it holds too much text")
    return parcel


def _from_pixels(pixels: NDArray[np.uint8]) -> object:
    return pixels.shape, np.ascontiguousarray(pixels).data


def _to_pixels(_: type, value: Any) -> NDArray[np.uint8]:
    shape, data = value
    return np.frombuffer(data, np.uint8).reshape(shape)
