"""An image on the square that every metric reads, with the maps that several of them share."""

from functools import cached_property

import cv2
import numpy as np

from artunmasked.arrays import Floats, Mask, Pixels
from artunmasked.intake import views
from artunmasked.matching.agreement import by_cell
from artunmasked.matching.align import blur, grey

SIDE = 192  # so that a thumbnail measures much as a scan does
GRID = 8
HUES = 36
_SALIENCY_SIDE, _MARGIN = 64, 8
_FAINTEST_EDGE = 12  # of Sobel's response; below it is codec noise
_EDGE_QUANTILE = 0.88


def shares(values: Floats) -> Floats:
    """Scale values to sum to one. All zeros become all equal."""
    lifted = values + 1e-9
    return np.asarray(lifted / lifted.sum(), np.float32)


def correlation(first: Floats, second: Floats) -> float:
    """Return Pearson's correlation, or 0 if either is constant."""
    return cosine(first - first.mean(), second - second.mean())


def cosine(first: Floats, second: Floats) -> float:
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def earth_movers(first: Floats, second: Floats, distances: Floats) -> float:
    """Return the cost of moving one set of shares to the other, given the [bins, bins] distances."""
    # Mass that is in place stays there, and the rest is a far smaller problem.
    surplus = (first - second).ravel()
    givers, takers = surplus > 1e-4, surplus < -1e-4
    if not (givers.any() and takers.any()):
        return 0.0
    cost = np.ascontiguousarray(distances[np.ix_(givers, takers)], np.float32)
    mean = cv2.EMD(shares(surplus[givers])[:, None], shares(-surplus[takers])[:, None], cv2.DIST_USER, cost)[0]
    return float(mean * np.abs(surplus).sum() / 2)


class Canvas:
    """Each map is made when it is first asked for."""

    def __init__(self, image: Pixels) -> None:
        self.pixels = views.resize(image, SIDE, SIDE)
        self.grey = grey(self.pixels)
        self.hsv = np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2HSV), np.uint8)
        self.lab = np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2Lab), np.float32)

    @cached_property
    def slopes(self) -> tuple[Floats, Floats]:
        """The change across and down, in each channel of Lab: two fields of equal lightness still have an edge."""
        smooth = blur(self.lab, 1.5)
        return np.asarray(cv2.Sobel(smooth, -1, 1, 0), np.float32), np.asarray(cv2.Sobel(smooth, -1, 0, 1), np.float32)

    @cached_property
    def steepness(self) -> Floats:
        lightness, red, yellow = np.moveaxis(np.hypot(*self.slopes), -1, 0)
        return np.asarray(np.maximum(lightness, np.maximum(red, yellow)))

    @cached_property
    def edges(self) -> Mask:
        return self.edges_above(_EDGE_QUANTILE)

    def edges_above(self, quantile: float) -> Mask:
        """Return Canny's edges. The threshold follows the picture, so that a change of contrast moves none."""
        strong = max(_FAINTEST_EDGE, float(np.quantile(self.steepness[::2, ::2], quantile)))
        across, down = (np.rint(8 * slope).astype(np.int16) for slope in self.slopes)
        return np.asarray(cv2.Canny(across, down, 5 * strong, 8 * strong, L2gradient=True) > 0)

    @cached_property
    def saliency(self) -> Floats:
        """Hou and Zhang's spectral residual, as shares: what is left when the spectrum's smooth trend is taken out."""
        # The transform joins opposite edges, and the seam would be the most salient thing of all without a margin.
        spectrum = np.fft.fft2(np.pad(by_cell(self.grey, _SALIENCY_SIDE), _MARGIN, mode="edge"))
        amplitude = np.log(np.abs(spectrum) + 1).astype(np.float32)
        trend = cv2.blur(np.pad(amplitude, 1, mode="wrap"), (3, 3))[1:-1, 1:-1]
        residual = np.abs(np.fft.ifft2(spectrum / np.exp(trend)))[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] ** 2
        return shares(np.asarray(cv2.resize(blur(residual.astype(np.float32), 2.5), (SIDE, SIDE)), np.float32))

    @cached_property
    def massing(self) -> Floats:
        """Each cell's share of the visual weight: how far its colours stand from the picture's mean."""
        return shares(by_cell(np.linalg.norm(self.lab - cv2.mean(self.lab)[:3], axis=-1).astype(np.float32), GRID))

    @cached_property
    def hues(self) -> Floats:
        """The share of each hue, weighted by saliency and by chroma, since grey has no hue."""
        chroma = self.hsv[..., 1].astype(np.float32) * self.hsv[..., 2]
        bins = self.hsv[..., 0].astype(int) * HUES // 180 % HUES
        return shares(np.bincount(bins.ravel(), (chroma * self.saliency).ravel(), HUES).astype(np.float32))
