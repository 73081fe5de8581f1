"""The compositional channel: layout, balance, rhythm and the organisation of hues."""

import cv2
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr

from artunmasked.arrays import Floats
from artunmasked.evidence.canvas import GRID, HUES, SIDE, Canvas, correlation, cosine, earth_movers, shares
from artunmasked.evidence.gauges import Gauge, difference
from artunmasked.matching.agreement import by_cell
from artunmasked.matching.geometry import cell_centres

_ORIENTATIONS = 18
_BOXES = np.array([2, 4, 8, 16, 32])
_CELL_DISTANCES = cdist(cell_centres(GRID), cell_centres(GRID))
_HUE_STEPS = np.abs(np.arange(HUES)[:, None] - np.arange(HUES))
_HUE_DISTANCES = np.minimum(_HUE_STEPS, HUES - _HUE_STEPS) / (HUES / 2)
# Matsuda's schemes, as sectors of the hue circle: each sector's centre and width, in degrees.
_SCHEMES = {
    "one hue": [(0, 18)],
    "analogous": [(0, 94)],
    "right-angled": [(0, 18), (90, 79)],
    "complementary": [(0, 18), (180, 18)],
    "half the wheel": [(0, 180)],
    "analogous with an accent": [(0, 94), (180, 18)],
    "broad complementary": [(0, 94), (180, 94)],
}


def _entropy(parts: Floats) -> float:
    """Return Shannon's entropy, as a share of the most that there could be."""
    return float(entr(shares(parts)).sum() / np.log(parts.size))


def centroid(weights: Floats) -> Floats:
    """Return the (x, y) of a square map's centre of mass, in the unit square."""
    return np.asarray(shares(weights).ravel() @ cell_centres(len(weights)))


def symmetry(canvas: Canvas) -> Floats:
    """Return the correlation with its reflection in the upright, level and both diagonal axes."""
    small = by_cell(canvas.grey, 32)
    return np.array(
        [correlation(small, other) for other in (small[:, ::-1], small[::-1], small.T, small[::-1, ::-1].T)]
    )


def _flow(canvas: Canvas, cells: int) -> Floats:
    """Return each cell's structure tensor as a vector: its angle twice the edges', its length their coherence."""
    across, down = canvas.slopes
    xx, yy, xy = (by_cell(product, cells).sum(axis=-1) for product in (across * across, down * down, across * down))
    return np.asarray(np.stack([xx - yy, 2 * xy], axis=-1) / (xx + yy + 1)[..., None])


def flow_coherence(canvas: Canvas) -> float:
    return float(np.linalg.norm(_flow(canvas, 2 * GRID), axis=-1).mean())


def _flow_pattern(canvas: Canvas) -> Floats:
    """Leave out the direction that the whole picture shares: any two sets of stripes have that in common."""
    flow = _flow(canvas, GRID)
    return np.asarray(flow - flow.mean(axis=(0, 1)))


def orientation_entropy(canvas: Canvas) -> float:
    across, down = (slope[..., 0] for slope in canvas.slopes)
    bins = np.rint(np.arctan2(down, across) / np.pi * _ORIENTATIONS).astype(int) % _ORIENTATIONS
    return _entropy(np.bincount(bins.ravel(), np.hypot(across, down).ravel(), _ORIENTATIONS).astype(np.float32))


def fractal_dimension(canvas: Canvas) -> float:
    """Return the box-counting dimension of the edges, as a mean over three thresholds."""
    stack = [canvas.edges_above(quantile).astype(np.float32) for quantile in (0.6, 0.8, 0.95)]
    counts = [[max(1, np.count_nonzero(by_cell(edges, SIDE // box))) for edges in stack] for box in _BOXES]
    return float(-np.polyfit(np.log(_BOXES), np.log(counts), 1)[0].mean())


def spectral_slope(canvas: Canvas) -> float:
    """Return the slope of log power against log frequency: about -2 for a natural scene."""
    window = cv2.createHanningWindow((SIDE, SIDE), cv2.CV_32F)
    power = np.abs(np.fft.rfft2((canvas.grey - canvas.grey.mean()) * window)) ** 2
    rings = np.rint(SIDE * np.hypot(np.fft.fftfreq(SIDE)[:, None], np.fft.rfftfreq(SIDE))).astype(int).ravel()
    means, cycles = np.bincount(rings, power.ravel()) / np.bincount(rings), np.arange(3, SIDE // 3)
    return float(np.polyfit(np.log(cycles), np.log(means[cycles] + 1e-6), 1)[0])


def _scheme_masks() -> Floats:
    """Return [schemes, turns, hues], less each scheme's share of the circle, which it would hold by chance."""
    degrees = (np.arange(HUES) - np.arange(HUES)[:, None] + 0.5) * 360 / HUES
    masks = np.array(
        [
            sum(np.abs((degrees - centre + 180) % 360 - 180) <= width / 2 for centre, width in sectors)
            for sectors in _SCHEMES.values()
        ],
        np.float32,
    )
    return np.asarray(masks - masks.mean(axis=-1, keepdims=True))


_SCHEME_MASKS = _scheme_masks()


def _harmony(canvas: Canvas) -> Floats:
    return np.asarray((_SCHEME_MASKS @ canvas.hues).max(axis=1))


def colour_scheme(canvas: Canvas) -> str:
    """Name the scheme that the hues fit best."""
    return list(_SCHEMES)[_harmony(canvas).argmax()]


def _salient_cells(canvas: Canvas) -> Floats:
    return shares(by_cell(canvas.saliency, GRID))


GAUGES: dict[str, Gauge[Canvas]] = {
    "symmetry": difference("Difference in symmetry", "symmetry", symmetry),
    "balance": difference("Difference in balance", "balance", lambda canvas: centroid(canvas.massing)),
    "massing": Gauge("Correlation of massing", "where the weight lies", lambda canvas: canvas.massing, correlation),
    "flow_coherence": difference("Difference in flow coherence", "how orderly the strokes are", flow_coherence),
    "flow_pattern": Gauge("Agreement in flow", "the direction of edges from place to place", _flow_pattern, cosine),
    "orientation_entropy": difference("Difference in orientation entropy", "rhythm", orientation_entropy),
    "saliency_emd": Gauge(
        "Saliency earth mover's distance",
        "where the eye is drawn",
        _salient_cells,
        lambda first, second: earth_movers(first, second, _CELL_DISTANCES),
        distance=True,
    ),
    "spatial_entropy": difference(
        "Difference in spatial entropy", "how widely interest is spread", lambda one: _entropy(_salient_cells(one))
    ),
    "centroid_offset": difference(
        "Offset of saliency centroids", "where the eye is drawn", lambda one: centroid(_salient_cells(one))
    ),
    "fractal_dimension": difference("Difference in fractal dimension", "the layering of marks", fractal_dimension),
    "spectral_slope": difference("Difference in spectral slope", "the mix of coarse and fine", spectral_slope),
    "palette_harmony": difference("Difference in palette harmony", "colour scheme", _harmony, of_colour=True),
    "hue_emd": Gauge(
        "Circular hue earth mover's distance",
        "dominant hues",
        lambda canvas: canvas.hues,
        lambda first, second: earth_movers(first, second, _HUE_DISTANCES),
        distance=True,
        of_colour=True,
    ),
}
