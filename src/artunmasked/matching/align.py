"""Sharpen a rough layout until the two images line up to a fraction of a pixel."""

import cv2
import numpy as np

from artunmasked.arrays import Floats, Pixels, Transform
from artunmasked.matching.overlay import Overlay

_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)
_CONTRAST_FLOOR = 4.0  # grey levels


def grey(pixels: Pixels) -> Floats:
    """Return luminance, from 0 to 255."""
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.float32)


def blur(values: Floats, sigma: float) -> Floats:
    """Return a Gaussian blur."""
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma))


def _local_contrast(pixels: Pixels) -> Floats:
    """Even out brightness and contrast, so that a caption or a tint does not pull harder than the picture."""
    luminance = grey(pixels)
    detail = luminance - blur(luminance, 4)
    return np.asarray(detail / np.sqrt(blur(detail * detail, 4) + _CONTRAST_FLOOR**2))


def refine(pair: Overlay, transform: Transform, *, perspective: bool) -> tuple[Transform, float]:
    """Return the transform that best correlates an overlay's images, and that correlation (0 if none was found)."""
    motion = cv2.MOTION_HOMOGRAPHY if perspective else cv2.MOTION_AFFINE
    start = np.eye(3 if perspective else 2, 3, dtype=np.float32)
    try:
        correlation, warp = cv2.findTransformECC(
            _local_contrast(pair.reference),
            _local_contrast(pair.upload),
            start,
            motion,
            _STOP,
            pair.shared.astype(np.uint8),
            3,
        )
        correction = np.eye(3)
        correction[: len(warp)] = warp
        return pair.to_reference @ np.linalg.inv(pair.to_reference @ correction) @ transform, float(correlation)
    except (cv2.error, np.linalg.LinAlgError):  # how OpenCV says that the images do not correlate
        return transform, 0.0
