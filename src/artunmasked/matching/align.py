"""Sharpen a rough layout until the two images line up to a fraction of a pixel."""

from dataclasses import replace

import cv2
import numpy as np

from artunmasked.arrays import Floats, Pixels, Transform
from artunmasked.matching.overlay import Overlay, overlay

_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3)
_CONTRAST_FLOOR = 4.0  # grey levels
# Sides of the canvas, in pixels. Shapes survive repainting at the first two; only the same pixels agree at the last.
COARSE, STRUCTURE, DETAIL = 48, 96, 200
_MOST_BEND, _BEND_REACH = 6, 4  # pixels, at STRUCTURE
_FLOW_PATCH = 12
_SETTLED = 0.5  # the coarse correlation from which a perspective can be fitted, and not just imagined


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


def line_up(upload: Pixels, reference: Pixels, guess: Transform, min_correlation: float) -> Transform | None:
    """Return the transform that lines two images up, or None if they do not correlate near the guess."""
    if (coarse := overlay(upload, reference, guess, COARSE)) is None:
        return None
    transform, correlation = refine(coarse, guess, perspective=False)
    if correlation < min_correlation:
        return None
    if correlation < _SETTLED or (finer := overlay(upload, reference, transform, STRUCTURE)) is None:
        return transform
    return refine(finer, transform, perspective=True)[0]


def bend(pair: Overlay) -> Overlay:
    """Move parts of the upload a little, and smoothly, on to the reference: no hand puts every shape back exactly."""
    height, width = pair.shared.shape
    if min(height, width) < 2 * _FLOW_PATCH:
        return pair
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow.setFinestScale(0)
    flow.setPatchSize(_FLOW_PATCH)
    flow.setPatchStride(_FLOW_PATCH // 2)
    flow.setVariationalRefinementIterations(0)
    images = (
        (128 + 50 * _local_contrast(image)).clip(0, 255).astype(np.uint8) for image in (pair.reference, pair.upload)
    )
    shifts = blur(flow.calc(*images, None).clip(-_MOST_BEND, _MOST_BEND), _BEND_REACH)  # type: ignore[call-overload]
    across, down = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    bent = cv2.remap(
        pair.upload, across + shifts[..., 0], down + shifts[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    return replace(pair, upload=np.asarray(bent))
