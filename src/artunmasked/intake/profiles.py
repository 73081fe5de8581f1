"""Build the conversion from a colour space and an ICC profile to sRGB."""

import io
import itertools
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from artunmasked.arrays import Pixels

Space = Literal["L", "RGB", "YCbCr", "CMYK", "LAB"]  # Pillow's names
Samples = NDArray[np.uint8]  # [rows, columns, a space's channels and then perhaps alpha]
Conversion = Callable[[Samples], Pixels]

CHANNELS: dict[Space, int] = {"L": 1, "RGB": 3, "YCbCr": 3, "CMYK": 4, "LAB": 3}
# Press profiles reach 3.5 MB. With the cache's size, this bounds what uploads can make us keep.
_MAX_PROFILE_BYTES = 4 * 2**20
_CACHED_PROFILES = 16
# The many sRGB profiles in use differ from each other by rounding.
_SAME_COLOUR_LEVELS = 1
# The mean error, over a lattice of colours, up to which the quick conversion stands in for LittleCMS.
_QUICK_ERROR_LEVELS = 0.5
_LINEAR_WHITE = 65_535


def conversion(space: Space, profile: bytes) -> Conversion | None:
    """Return the conversion, or None if the samples are sRGB already. An unusable profile counts as absent."""
    return _conversion(space, profile if len(profile) <= _MAX_PROFILE_BYTES else b"")


@lru_cache(maxsize=_CACHED_PROFILES)
def _conversion(space: Space, profile: bytes) -> Conversion | None:
    plain = partial(_through_pillow, space, lambda image: image.convert("RGB"))
    default = None if space == "RGB" else plain
    srgb = ImageCms.createProfile("sRGB")
    try:
        source = (
            ImageCms.createProfile("LAB") if space == "LAB" else ImageCms.getOpenProfile(io.BytesIO(profile)).profile
        )
        exact = partial(_through_pillow, space, ImageCms.buildTransform(source, srgb, space, "RGB").apply)
    except ImageCms.PyCMSError:
        return default
    if space != "RGB":
        return exact

    lattice = np.array([list(itertools.product(range(0, 256, 17), repeat=3))], np.uint8)
    wanted = exact(lattice).astype(np.int16)
    if np.abs(wanted - lattice).max() <= _SAME_COLOUR_LEVELS:
        return None
    quick = _curve_and_matrix(exact, _primaries(source), _primaries(srgb))
    return quick if np.abs(wanted - quick(lattice)).mean() <= _QUICK_ERROR_LEVELS else exact


def _through_pillow(space: Space, convert: Callable[[Image.Image], Image.Image], samples: Samples) -> Pixels:
    height, width = samples.shape[:2]
    return np.asarray(convert(Image.frombytes(space, (width, height), np.ascontiguousarray(samples).data)))


def _primaries(profile: Any) -> NDArray[np.float64]:
    """Return the matrix from linear RGB to XYZ, which is zero for a profile that has only tables."""
    colorants = profile.red_colorant, profile.green_colorant, profile.blue_colorant
    return np.array([colorant[0] if colorant else (0, 0, 0) for colorant in colorants], np.float64).T


def _curve_and_matrix(exact: Conversion, source: NDArray[np.float64], srgb: NDArray[np.float64]) -> Conversion:
    """Convert as most RGB profiles do, such as Display P3 and Adobe RGB, but several times quicker than LittleCMS."""
    # The matrix leaves greys alone, so what becomes of them is the profile's curve.
    greys = exact(np.arange(256, dtype=np.uint8).repeat(3).reshape(1, 256, 3))[0, :, 1]
    to_linear = _srgb_light(greys / 255).round().astype(np.uint16)
    matrix = np.linalg.solve(srgb, source)
    to_levels = np.searchsorted(_srgb_light(np.arange(0.5, 255) / 255), np.arange(_LINEAR_WHITE + 1)).astype(np.uint8)
    return lambda samples: to_levels.take(np.asarray(cv2.transform(cv2.LUT(samples, to_linear), matrix), np.uint16))


def _srgb_light(levels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Undo sRGB's curve on levels from 0 to 1."""
    light = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    return np.asarray(light * _LINEAR_WHITE)
