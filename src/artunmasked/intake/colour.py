"""Bring a file's samples to opaque sRGB."""

import cv2
import numpy as np

from artunmasked.arrays import Pixels
from artunmasked.intake.profiles import CHANNELS, Samples, Space, conversion

# Grey strokes of level 227 are on this line: 28 levels from white, and 227 from black.
_HIDDEN_CONTRAST = 1 / 8


def to_srgb(samples: Samples, space: Space, profile: bytes) -> Samples:
    """Return sRGB, or if there is alpha, premultiplied sRGB and alpha, in which hidden colours are gone."""
    channels = CHANNELS[space]
    if convert := conversion(space, profile):
        rgb = convert(samples[..., :channels])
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
