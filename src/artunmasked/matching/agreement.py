"""How far two images agree, once one lies over the other.

Both measures are taken cell by cell, only where there is something to see, and in the region that agrees least:
the whole, the centre, or what lies away from an empty ground. So a shared frame, outline or watermark cannot carry
a pair, and a caption cannot sink one.
"""

from typing import NamedTuple

import cv2
import numpy as np

from artunmasked.arrays import Floats, Mask, Pixels
from artunmasked.intake import views
from artunmasked.matching.align import blur, grey
from artunmasked.matching.overlay import Overlay

_CELLS = 12
_LEAST_CELLS = 6
_MARGIN = 1 / 6  # along each edge, where frames and mounts are
_STRONG_SHARE = 0.25
_LEAST_CROSSWISE = 0.03
_ANCHOR_CORRELATION, _ANCHOR_CROSSWISE = 0.4, 0.05
_LEAST_SHIFT, _MOST_SHIFT, _REPEATING = 0.06, 0.4, 0.75  # shares of a side, and of the agreement in place
_THUMBNAIL = 48
# In grey levels. A fainter signal is codec noise, not a picture.
_FAINTEST = 0.25
_EMPTY_RANGE = 2
_SAME_COLOUR = 8


class Structure(NamedTuple):
    """The mean correlation of the cells, the one that 60% of them reach, and the share of them that are anchored."""

    mean: float
    widespread: float
    anchored: float


class _Cells(NamedTuple):
    correlation: Floats
    reference_energy: Floats


def by_cell(values: Floats, cells: int = _CELLS) -> Floats:
    """Return the mean of each cell of a grid."""
    return np.asarray(cv2.resize(values, (cells, cells), interpolation=cv2.INTER_AREA), np.float32)


def structure_agreement(pair: Overlay) -> Structure:
    """Correlate shading: high if the same shapes stand, whoever painted them."""
    first, second = _slopes(pair.upload), _slopes(pair.reference)
    if _runs_one_way(second[pair.shared]) or not (regions := _regions(first, second, pair)):
        return Structure(0.0, 0.0, 0.0)
    return Structure(
        mean=min(float(cells.correlation.mean()) for cells in regions),
        widespread=min(float(np.quantile(cells.correlation, 0.4)) for cells in regions),
        anchored=_anchored(first * pair.shared[..., None], second * pair.shared[..., None]),
    )


def detail_agreement(pair: Overlay) -> float:
    """Return the correlation of fine detail where the reference has most: near 1 for the same pixels.

    Compression erases faint detail and keeps the strong. Painting again changes both.
    """

    def where_strong(cells: _Cells) -> float:
        count = max(_LEAST_CELLS, round(_STRONG_SHARE * len(cells.correlation)))
        return float(np.median(cells.correlation[np.argsort(-cells.reference_energy)[:count]]))

    return min(map(where_strong, _regions(_fine(pair.upload), _fine(pair.reference), pair)), default=0.0)


def only_a_pattern(pair: Overlay) -> bool:
    """Return whether the two agree about as well when shifted along both axes, as any two grids of one pitch do."""
    size = [2 * side for side in pair.shared.shape]
    first, second = (
        np.fft.rfft2(_slopes(image) * pair.shared[..., None], size, (0, 1)) for image in (pair.upload, pair.reference)
    )
    products = np.fft.irfft2((first * second.conj()).sum(axis=-1), size)
    down, across = (2 * np.abs(np.fft.fftfreq(length)) for length in size)
    rows, columns = ((shift >= _LEAST_SHIFT) & (shift <= _MOST_SHIFT) for shift in (down, across))
    shifted = products[np.ix_(rows, columns)] / np.outer(1 - down[rows], 1 - across[columns])
    return bool(shifted.max() >= _REPEATING * products[0, 0])


def same_colours(pair: Overlay) -> bool:
    """Return whether the shared part has the same colours in both."""
    return max(cv2.mean(cv2.absdiff(pair.upload, pair.reference), pair.shared.astype(np.uint8))) <= _SAME_COLOUR


def same_colour_field(upload: Pixels, reference: Pixels) -> bool:
    """Return whether the reference has no shapes to go by, and the upload differs from it nowhere when seen small."""
    first, second = (views.resize(image, _THUMBNAIL, _THUMBNAIL).astype(np.float32) for image in (upload, reference))
    difference, spread = np.abs(first - second), np.abs(second - second.mean(axis=(0, 1)))
    if difference.max() > _SAME_COLOUR or difference.mean() > 0.1 * spread.mean():
        return False
    return bool(_fine(reference).std() < 2 * _FAINTEST) or _runs_one_way(_slopes(reference).reshape(-1, 2))


def _slopes(pixels: Pixels) -> Floats:
    return np.stack(np.gradient(blur(grey(pixels), 1.0)), axis=-1)


def _anchored(first: Floats, second: Floats) -> float:
    """Return the share of cells whose slopes agree along the reference's main edge too. Any two edges agree across."""
    down, across = np.moveaxis(second, -1, 0)
    angle = np.arctan2(by_cell(2 * down * across), by_cell(down * down - across * across)) / 2
    along = cv2.resize(
        np.dstack([-np.sin(angle), np.cos(angle)]), down.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    ours, theirs = ((slopes * along).sum(axis=-1) for slopes in (first, second))
    product, our_energy, their_energy = by_cell(ours * theirs), by_cell(ours * ours), by_cell(theirs * theirs)
    telling = np.minimum(our_energy, their_energy) > _FAINTEST**2
    telling &= their_energy > _ANCHOR_CROSSWISE * by_cell(down * down + across * across)
    return float(np.mean(telling & (product > _ANCHOR_CORRELATION * np.sqrt(our_energy * their_energy))))


def _runs_one_way(slopes: Floats) -> bool:
    """Return whether [pixels, 2] slopes are those of a gradient, a horizon or stripes. Any two such line up."""
    directions = slopes / (np.linalg.norm(slopes, axis=1, keepdims=True) + 4 * _FAINTEST)
    lesser, greater = np.linalg.eigvalsh(directions.T @ directions)
    return bool(lesser <= _LEAST_CROSSWISE * greater)


def _fine(pixels: Pixels) -> Floats:
    luminance = grey(pixels)
    return (blur(luminance, 0.7) - blur(luminance, 1.6))[..., None]


def _regions(first: Floats, second: Floats, pair: Overlay) -> list[_Cells]:
    """Correlate [height, width, channels] signals by cell, in each region that has enough cells to go by."""
    products = [(a * b).sum(axis=-1) for a, b in ((first, second), (first, first), (second, second))]

    def cells_in(region: Mask) -> _Cells:
        product, first_energy, second_energy = (by_cell(values * region) for values in products)
        correlation = product / np.sqrt(first_energy * second_energy + _FAINTEST**4 / 100)
        telling = (np.maximum(first_energy, second_energy) > _FAINTEST**2) & (by_cell(region.astype(np.float32)) >= 0.5)
        return _Cells(correlation[telling], second_energy[telling])

    centre = np.zeros_like(pair.shared)
    top, left = (round(_MARGIN * side) for side in centre.shape)
    centre[top:-top, left:-left] = True
    regions = [cells_in(pair.shared & region) for region in (True, centre, _away_from_empty_ground(pair))]
    return [cells for cells in regions if len(cells.correlation) >= _LEAST_CELLS]


def _away_from_empty_ground(pair: Overlay) -> Mask:
    """Leave out the outline that two fans, plates or ovals share when each is shown on a plain ground."""
    step = max(1, round(pair.shared.size**0.5 / 96))
    near, far = (np.ones((2 * reach * step + 1,) * 2, np.uint8) for reach in (2, 6))
    first, second = (cv2.morphologyEx(grey(image), cv2.MORPH_GRADIENT, near) for image in (pair.upload, pair.reference))
    empty = np.maximum(first, second) <= _EMPTY_RANGE
    return np.asarray(cv2.dilate(empty.astype(np.uint8), far) == 0)
