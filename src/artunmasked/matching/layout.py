"""Guess where an upload lies on a reference, from patch tokens alone.

Every crop, inset, mirror and quarter turn is tried. Such a layout maps each axis on its own, so the patch matches
along all of them add up in two matrix products. That finds layouts whose patches are too unlike to pick each other
out one by one, as in a repainting.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from artunmasked.arrays import Floats, Transform
from artunmasked_sparse_ops import soft_mutual_matches

_SCALES = 1.25 ** np.arange(-4, 5)  # of one axis: from a crop to 40% of it, to an inset at 40%
_SHIFT = 0.07  # of the longer of the two
_MOST_STRETCH = 2.5  # between the two axes
_TEMPERATURE = 0.05


@dataclass(frozen=True)
class Layout:
    """A map from the upload to the reference, both as unit squares, and how well the patches bear it out."""

    transform: Transform
    support: float


@cache
def _axis_maps(grid: int) -> tuple[Floats, Floats, Floats]:
    """Return each map's slope and offset, its weight for each pair of cells, and which pairs are allowed."""
    lines = []
    for scale in _SCALES:
        step = _SHIFT * max(1, scale)
        count = round(abs(1 - scale) / 2 / step)
        for middle in 0.5 + step * np.arange(-count, count + 1):
            lines += [(slope, middle - slope / 2) for slope in (scale, -scale)]
    slopes, offsets = np.transpose(lines)[..., None, None]
    centres = (np.arange(grid) + 0.5) / grid
    distances = np.abs(slopes * centres[:, None] + offsets - centres) * grid / np.maximum(1, np.abs(slopes))
    weights = np.maximum(0, 1 - distances)
    # At unit length, chance gives every map the same spread of scores, however many patches it covers.
    weights /= np.sqrt((weights**2).sum(axis=(1, 2), keepdims=True) * grid)
    stretch = np.abs(slopes[:, 0] / slopes[:, 0].T)
    allowed = (stretch <= _MOST_STRETCH) & (stretch >= 1 / _MOST_STRETCH)
    return np.array(lines, np.float32), weights.reshape(len(lines), -1).astype(np.float32), allowed.astype(np.float32)


def find_layouts(upload: Floats, references: Floats) -> list[Layout]:
    """Return the best layout of [patches, width] tokens on each of [references, patches, width]."""
    grid = math.isqrt(len(upload))
    lines, weights, allowed = _axis_maps(grid)
    layouts = []
    for matches in soft_mutual_matches(upload[None], references, _TEMPERATURE):
        cells = (matches - matches.mean()).reshape(grid, grid, grid, grid)  # [y, x] of the upload, then the reference's
        by_axis = np.stack([cells.transpose(0, 2, 1, 3), cells.transpose(1, 2, 0, 3)]).reshape(2, grid**2, grid**2)
        scores = weights @ by_axis @ weights.T * allowed
        turned, down, across = np.unravel_index(scores.argmax(), scores.shape)
        transform = np.array([[lines[across, 0], 0, lines[across, 1]], [0, *lines[down]], [0, 0, 1]], np.float64)
        layouts.append(Layout(transform[:, [1, 0, 2]] if turned else transform, float(scores[turned, down, across])))
    return layouts
