"""The perceptual channel: structure, colour, texture and edges."""

import cv2
import numpy as np
from scipy.spatial.distance import cdist, jensenshannon
from skimage.metrics import hausdorff_distance, structural_similarity
from skimage.morphology import skeletonize

from artunmasked.arrays import Floats, Mask, Pixels
from artunmasked.evidence.canvas import SIDE, Canvas, cosine, earth_movers, shares
from artunmasked.evidence.gauges import Gauge
from artunmasked.matching.agreement import by_cell, structure_agreement
from artunmasked.matching.align import STRUCTURE, bend
from artunmasked.matching.overlay import overlay

_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)  # Wang, Simoncelli and Bovik's, finest first
_HSV_BINS = (18, 6, 3)
_REACH = np.ones((3, 3), np.uint8)


def ms_ssim(first: Floats, second: Floats) -> float:
    """Return multi-scale SSIM. Each scale's term is first moved from [-1, 1] to [0, 1], so that none is negative."""
    product = 1.0
    for level, weight in enumerate(_SCALE_WEIGHTS, 1):
        # Luminance counts at the coarsest scale alone. A huge constant makes its term 1 at the others.
        luminance = 0.01 if level == len(_SCALE_WEIGHTS) else 1e3
        product *= max(0, (1 + structural_similarity(first, second, data_range=255, K1=luminance)) / 2) ** weight
        first, second = (by_cell(image, len(image) // 2) for image in (first, second))
    return float(product)


def _histogram(canvas: Canvas) -> Floats:
    counts = cv2.calcHist([canvas.hsv], [0, 1, 2], None, _HSV_BINS, [0, 180, 0, 256, 0, 256])
    return shares(np.asarray(counts, np.float32).ravel())


def _colour_distances() -> Floats:
    """Place the bins in the HSV cone, where hue wraps round and counts for little in greys and blacks."""
    hue, saturation, value = ((np.indices(_HSV_BINS).reshape(3, -1).T + 0.5) / _HSV_BINS).T
    radius, angle = saturation * value / 2, 2 * np.pi * hue
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), value])
    return np.asarray(cdist(points, points), np.float32)


_COLOUR_DISTANCES = _colour_distances()


def filter_grams(canvas: Canvas) -> list[Floats]:
    """Return the Gram matrix of rectified edge, line and spot filters, at three scales."""
    grams, image = [], canvas.lab
    for _ in range(3):
        image = np.asarray(cv2.pyrDown(image), np.float32)
        responses = np.dstack([cv2.Sobel(image, -1, *order) for order in ((1, 0), (0, 1), (1, 1), (2, 0), (0, 2))])
        features = np.sqrt(np.maximum(0, np.dstack([responses, -responses]))).reshape(len(image) ** 2, -1)
        features -= features.mean(axis=0)
        grams.append(features.T @ features)
    return grams


def gram_similarity(first: list[Floats], second: list[Floats]) -> float:
    return float(np.mean([cosine(ours, theirs) for ours, theirs in zip(first, second, strict=True)]))


def _skeleton(canvas: Canvas) -> Mask:
    """Thin the joined-up edges to lines, then give the lines a pixel's tolerance."""
    joined = cv2.morphologyEx(canvas.edges.astype(np.uint8), cv2.MORPH_CLOSE, _REACH)
    return np.asarray(cv2.dilate(skeletonize(joined > 0).astype(np.uint8), _REACH) > 0)


def _intersection_over_union(first: Mask, second: Mask) -> float:
    return float(np.count_nonzero(first & second) / max(1, np.count_nonzero(first | second)))


def _hausdorff(first: Mask, second: Mask) -> float:
    """The modified distance, a mean, since one stray mark would decide the classical maximum. No edges is farthest."""
    return min(1.0, hausdorff_distance(first, second, method="modified") / SIDE) if first.any() else 1.0


def _shading(upload: Pixels, reference: Pixels) -> float:
    pair = overlay(upload, reference, np.eye(3), STRUCTURE)
    return structure_agreement(bend(pair)).mean if pair else 0.0


GAUGES: dict[str, Gauge[Canvas]] = {
    "ms_ssim": Gauge("MS-SSIM", "light and dark", lambda canvas: canvas.grey, ms_ssim),
    "shading": Gauge("Agreement in shading", "the modelling of shapes", lambda canvas: canvas.pixels, _shading),
    "palette_emd": Gauge(
        "HSV earth mover's distance",
        "palette",
        _histogram,
        lambda first, second: earth_movers(first, second, _COLOUR_DISTANCES),
        distance=True,
        of_colour=True,
    ),
    "palette_chi_square": Gauge(
        "HSV chi-square distance",
        "palette",
        _histogram,
        lambda first, second: cv2.compareHist(first, second, cv2.HISTCMP_CHISQR_ALT) / 4,
        distance=True,
        of_colour=True,
    ),
    "palette_jensen_shannon": Gauge(
        "HSV Jensen-Shannon distance",
        "palette",
        _histogram,
        # Rounding can leave the divergence of near twins below zero, and its root not a number.
        lambda first, second: 0.0 if np.allclose(first, second, atol=1e-6) else jensenshannon(first, second, base=2),
        distance=True,
        of_colour=True,
    ),
    "skeleton_iou": Gauge("Skeleton IoU", "the run of their lines", _skeleton, _intersection_over_union),
    "contour_hausdorff": Gauge(
        "Contour Hausdorff distance", "contours", lambda canvas: canvas.edges, _hausdorff, distance=True
    ),
}
