"""Bring a file's samples to opaque sRGB."""

import io
import itertools
from functools import lru_cache
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from artunmasked.arrays import Pixels

Space = Literal["L", "RGB", "YCbCr", "CMYK", "LAB"]  # Pillow's names
Samples = NDArray[np.uint8]  # [rows, columns, a space's channels and then perhaps alpha]

CHANNELS: dict[Space, int] = {"L": 1, "RGB": 3, "YCbCr": 3, "CMYK": 4, "LAB": 3}
# Press profiles reach 3.5 MB. With the cache's size, this bounds what uploads can make us keep.
_MAX_PROFILE_BYTES = 4 * 2**20
_CACHED_PROFILES = 16
# The many sRGB profiles in use differ from each other by rounding.
_SAME_COLOUR_LEVELS = 1
# Grey strokes of level 227 are on this line: 28 levels from white, and 227 from black.
_HIDDEN_CONTRAST = 1 / 8


def to_srgb(samples: Samples, space: Space, profile: bytes) -> Samples:
    """Return sRGB, or if there is alpha, premultiplied sRGB and alpha, in which hidden colours are gone."""
    channels = CHANNELS[space]
    transform = _transform(space, profile if len(profile) <= _MAX_PROFILE_BYTES else b"")
    if transform is not None or space != "RGB":
        colours = np.ascontiguousarray(samples[..., :channels])
        image = Image.frombytes(space, (samples.shape[1], samples.shape[0]), colours.data)
        rgb = np.asarray(image.convert("RGB") if transform is None else transform.apply(image))
        samples = rgb if samples.shape[2] == channels else np.dstack([rgb, samples[..., channels]])
    return samples if samples.shape[2] == 3 else np.asarray(cv2.cvtColor(samples, cv2.COLOR_RGBA2mRGBA))


def flatten(samples: Samples) -> Pixels:
    """Lay the result of `to_srgb` on white, or on black if white would hide the drawing."""
    if samples.shape[2] == 3:
        return samples
    on_black: Pixels = np.asarray(cv2.cvtColor(samples, cv2.COLOR_RGBA2RGB))
    clear = ~samples[..., 3]
    if not clear.any():
        return on_black
    on_white: Pixels = np.asarray(cv2.add(on_black, cv2.cvtColor(clear, cv2.COLOR_GRAY2RGB)))
    return on_black if _contrast(on_white) < _HIDDEN_CONTRAST * _contrast(on_black) else on_white


def _contrast(pixels: Pixels) -> float:
    """Sum the differences between neighbouring pixels: how much there is to see."""
    return cv2.norm(pixels[1:], pixels[:-1], cv2.NORM_L1) + cv2.norm(pixels[:, 1:], pixels[:, :-1], cv2.NORM_L1)


@lru_cache(maxsize=_CACHED_PROFILES)
def _transform(space: Space, profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """Return the transform to sRGB, or None if the profile is absent, damaged, for another space, or sRGB itself."""
    srgb = ImageCms.createProfile("sRGB")
    if space == "LAB":
        return ImageCms.buildTransform(ImageCms.createProfile("LAB"), srgb, space, "RGB")
    if not profile:
        return None
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, space, "RGB")
    except ImageCms.PyCMSError:
        return None
    lattice = bytes(itertools.chain.from_iterable(itertools.product(range(0, 256, 51), repeat=CHANNELS[space])))
    probe = Image.frombytes(space, (len(lattice) // CHANNELS[space], 1), lattice)
    change = cv2.norm(np.asarray(transform.apply(probe)), np.asarray(probe.convert("RGB")), cv2.NORM_INF)
    return transform if change > _SAME_COLOUR_LEVELS else None
