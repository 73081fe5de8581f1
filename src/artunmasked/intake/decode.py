"""Turn a file's bytes into upright sRGB pixels."""

import threading
from contextlib import nullcontext
from dataclasses import dataclass, replace

import cv2
import numpy as np

from artunmasked.arrays import Pixels
from artunmasked.intake import colour
from artunmasked.intake.formats import check_pixels, identify
from artunmasked.intake.metadata import Metadata, hidden_in_alpha
from artunmasked.intake.profiles import Samples
from artunmasked.intake.readers import READERS, Raster
from artunmasked_client.errors import ImageError
from artunmasked_client.uploads import check_size

# Generators' largest usual output, 2048 x 2048, keeps the fine traces that the detector reads.
NATIVE_PIXELS = 4_500_000
# A long strip keeps a detector tile's breadth, as long as the result stays bounded.
MIN_SHORT_SIDE = 224
MAX_DECODED_PIXELS = 20_000_000

_BAND_PIXELS = 2_000_000
# Images past this size take turns, so that their memory does not add up. A 12 MP phone photo does not wait.
_LARGE_PIXELS = 13_000_000
_large_image_turn = threading.Lock()

# By EXIF orientation: whether to transpose, and then about which axis to flip.
_TURNS = {
    2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)
}  # fmt: skip


@dataclass(frozen=True)
class Decoded:
    """Upright, opaque sRGB pixels, reduced if the image is large, its upright size before that, and its metadata.

    The pixels are C-contiguous, and may be read-only.
    """

    pixels: Pixels
    width: int
    height: int
    metadata: Metadata


def decode(data: bytes) -> Decoded:
    """Decode an image, or raise `ImageError` with the cause. Safe to call from many threads."""
    check_size(len(data))
    name = identify(data)
    try:
        return _decode(READERS[name](data))
    except ImageError:
        raise
    except EOFError:
        error = ImageError("truncated", f"the {name} file is cut short; upload it again")
    except MemoryError:
        error = ImageError("too_many_pixels", f"there is not enough memory to decode this {name} image; reduce it")
    except Exception:  # decoders raise all manner of things on bad bytes
        error = ImageError("corrupt", f"the {name} file is damaged, or of an unsupported kind; save it again")
    # Raised out here, the error does not keep the decoder's memory alive through a traceback.
    raise error


def reduction(width: int, height: int) -> int:
    """Return the power of two by which an image of this size is reduced."""
    factor = 1
    while (area := (width // factor) * (height // factor)) > NATIVE_PIXELS:
        if min(width, height) // (2 * factor) < MIN_SHORT_SIDE and area <= MAX_DECODED_PIXELS:
            break
        factor *= 2
    return factor


def _decode(raster: Raster) -> Decoded:
    width, height = raster.width, raster.height
    check_pixels(width, height)
    transpose, flip = _TURNS.get(raster.orientation, (False, None))
    with _large_image_turn if width * height > _LARGE_PIXELS else nullcontext():
        samples = _read_reduced(raster)
        metadata = replace(raster.metadata, hidden=hidden_in_alpha(samples))
        pixels = colour.flatten(samples)
        del raster, samples  # frees the decoder before the next large image starts
    if transpose:
        pixels, width, height = np.asarray(cv2.transpose(pixels)), height, width
    if flip is not None:
        pixels = np.asarray(cv2.flip(pixels, flip))
    return Decoded(np.ascontiguousarray(pixels), width, height, metadata)


def _read_reduced(raster: Raster) -> Samples:
    """Convert and average the image a band of rows at a time. Part-filled blocks at the far edges are dropped."""
    factor = reduction(raster.width, raster.height)
    width, height = raster.width // factor, raster.height // factor
    rows = raster.rows(factor)
    across, down = factor // rows.across, factor // rows.down
    step = height if factor == 1 and width * height <= NATIVE_PIXELS else _BAND_PIXELS // (width * across * down) + 1
    bands = []
    for top in range(0, height, step):
        count = min(step, height - top)
        band = colour.to_srgb(rows.fetch(top * down, count * down)[:, : width * across], raster.space, raster.profile)
        if across * down > 1:
            band = np.asarray(cv2.resize(band, (width, count), interpolation=cv2.INTER_AREA))
        bands.append(band)
    return bands[0] if len(bands) == 1 else np.concatenate(bands)
