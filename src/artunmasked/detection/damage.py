"""Damage that leaves nothing of the fine detail that the detector reads."""

import cv2
import numpy as np

from artunmasked.arrays import Floats, Pixels

_BLOCK = 8  # of JPEG; tiles start on its grid
_WAVES = np.asarray(cv2.dct(np.eye(_BLOCK, dtype=np.float32), flags=cv2.DCT_ROWS))
# JPEG at quality 20 rounds a block's two slopes to steps of about 30, and so leaves none of middling size.
_MIDDLING_SLOPES = (6, 22)
_FEWEST_SLOPES = 40
_LEAST_MIDDLING = 0.04
_MOST_NOISE = 10  # levels of deviation in brightness, in the calmest tenth of the tile
_LEAST_SHARPNESS = 0.14  # about what a fourfold enlargement leaves


def damage(tile: Pixels) -> str | None:
    """Return what has ruined an image's most detailed tile, if anything has."""
    grey = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY).astype(np.float32)
    count = len(grey) // _BLOCK
    spectra = _WAVES.T @ grey.reshape(count, _BLOCK, count, _BLOCK).swapaxes(1, 2) @ _WAVES
    if _middling_share(spectra) < _LEAST_MIDDLING:
        return "it is very heavily compressed"
    if _noise(spectra) > _MOST_NOISE:
        return "it is very noisy"
    if _sharpness(grey) < _LEAST_SHARPNESS:
        return "it is blurred, or enlarged from a thumbnail"
    return None


def _middling_share(spectra: Floats) -> float:
    slopes = np.abs([spectra[..., 0, 1], spectra[..., 1, 0]])
    visible = slopes[slopes >= _MIDDLING_SLOPES[0]]
    return float(np.mean(visible < _MIDDLING_SLOPES[1])) if len(visible) >= _FEWEST_SLOPES else 1


def _noise(spectra: Floats) -> float:
    finest = spectra[..., _BLOCK // 2 :, _BLOCK // 2 :]
    return float(np.quantile(np.square(finest).mean(axis=(2, 3)), 0.1) ** 0.5)


def _sharpness(grey: Floats) -> float:
    """Return the finest detail's strength, as a share of that of detail four times as coarse."""
    fine, coarse = (np.square(grey - cv2.GaussianBlur(grey, (0, 0), sigma))[8:-8, 8:-8].mean() for sigma in (0.7, 2.8))
    return float(np.sqrt((fine + 1e-3) / (coarse + 1e-3)))
