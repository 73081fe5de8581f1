"""How far two images agree, once one lies over the other.

Both measures are taken cell by cell and only where there is something to see, so that a shared margin, frame
or watermark cannot carry a pair, and a caption cannot sink one.
"""

import cv2
import numpy as np

from artunmasked.arrays import Floats, Pixels
from artunmasked.intake import views
from artunmasked.matching.align import blur, grey
from artunmasked.matching.overlay import Overlay

CELLS = 12
_LEAST_CELLS = 6
_MARGIN = 2  # cells along each edge, where frames and mounts are
# A cell whose signal is under this many grey levels holds codec noise, not a picture.
_FAINTEST_DETAIL = 0.35
_FAINTEST_EDGE = 0.25
_THUMBNAIL = 48
_THUMBNAIL_LEVELS = 8


def by_cell(values: Floats, cells: int = CELLS) -> Floats:
    """Return the mean of each cell of a grid."""
    return np.asarray(cv2.resize(values, (cells, cells), interpolation=cv2.INTER_AREA), np.float32)


def detail_agreement(pair: Overlay) -> float:
    """Return the typical correlation of fine detail: near 1 for the same pixels, however they were re-encoded."""
    first, second = (blur(image, 0.7) - blur(image, 1.6) for image in map(grey, (pair.upload, pair.reference)))
    return _typical_correlation(first[..., None], second[..., None], pair.shared, _FAINTEST_DETAIL, quantile=0.4)


def structure_agreement(pair: Overlay) -> float:
    """Return the typical correlation of shading: high wherever the same shapes stand, whoever painted them."""

    def slopes(pixels: Pixels) -> Floats:
        return np.stack(np.gradient(blur(grey(pixels), 1.0)), axis=-1)

    return _typical_correlation(slopes(pair.upload), slopes(pair.reference), pair.shared, _FAINTEST_EDGE, quantile=0.4)


def same_colours(upload: Pixels, reference: Pixels) -> bool:
    """Return whether two whole images differ nowhere, seen small. A colour field has no detail to go by."""
    first, second = (views.resize(image, _THUMBNAIL, _THUMBNAIL).astype(np.float32) for image in (upload, reference))
    difference, spread = np.abs(first - second), np.abs(second - second.mean(axis=(0, 1)))
    return bool(difference.max() <= _THUMBNAIL_LEVELS and difference.mean() <= 0.1 * spread.mean())


def _typical_correlation(first: Floats, second: Floats, shared: np.ndarray, faintest: float, quantile: float) -> float:
    """Correlate [height, width, channels] signals in each cell; return a quantile over all cells or the central ones."""
    product, first_energy, second_energy = (
        by_cell((a * b).sum(axis=-1) * shared) for a, b in ((first, second), (first, first), (second, second))
    )
    correlation = product / np.sqrt(first_energy * second_energy + faintest**4 / 100)
    telling = (by_cell(shared.astype(np.float32)) > 0.9) & (np.maximum(first_energy, second_energy) > faintest**2)
    if telling.sum() < _LEAST_CELLS:
        return 0.0
    centre = (slice(_MARGIN, -_MARGIN),) * 2
    regions = correlation[telling], correlation[centre][telling[centre]]
    return min(float(np.quantile(cells, quantile)) for cells in regions if len(cells))
