"""Guess where an upload lies on a reference, from patch tokens alone.

Every crop, inset, mirror and quarter turn is tried. Such a layout maps each axis on its own, so the patch matches
along all of them add up in two matrix products. That finds layouts whose patches are too unlike to pick each other
out one by one, as in a repainting. For any other turn or slant, a consensus of the firmest matches is tried too.
"""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from artunmasked.arrays import Floats, Transform
from artunmasked.devices import Device, to_device, to_host
from artunmasked.matching.geometry import cell_centres
from artunmasked_sparse_ops import soft_mutual_matches

_SCALES = 1.25 ** np.arange(-4, 5)  # of one axis: from a crop to 40% of it, to an inset at 40%
_SHIFT = 0.07  # of the longer of the two
_MOST_STRETCH = 2.5  # between the two axes
TEMPERATURE = 0.05
_FIRMEST = 0.28  # of the patches
_TRIALS = 120
# Some part of a slanted layout lies along the axes: the least seen was 0.045, and most unrelated pairs stay under this.
_WORTH_A_CONSENSUS = 0.03


@dataclass(frozen=True)
class Layout:
    """A map from the upload to the reference, both as unit squares, and how well the patches bear it out."""

    transform: Transform
    support: float
    matches: Floats  # [upload's patches, reference's patches]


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


def find_layouts(upload: Floats, references: Floats, device: Device = "cpu") -> list[Layout]:
    """Return the best layout of [patches, width] tokens on each of [references, patches, width]."""
    layouts = []
    for matches in to_host(soft_mutual_matches(to_device(upload[None], device), references, TEMPERATURE)):
        square = _along_the_axes(matches)
        slanted = _by_consensus(matches) if square.support >= _WORTH_A_CONSENSUS else None
        layouts.append(slanted if slanted and slanted.support > square.support else square)
    return layouts


def settle(layout: Layout) -> Transform:
    """Fit an affine map to the matches near a layout. That is finer than a patch, but costs more than finding it."""
    centres = cell_centres(math.isqrt(len(layout.matches)))
    transform = layout.transform
    for width in (2.0, 1.5):
        weights = layout.matches * _nearness(transform, len(centres), width)
        firmness = weights.sum(axis=1, keepdims=True) + 1e-9
        # A faint pull towards the layout holds whatever the matches leave open.
        pull = 0.02 * firmness.mean()
        landed = (weights @ centres + pull * (centres @ transform[:2, :2].T + transform[:2, 2])) / (firmness + pull)
        transform = _fitted(centres, landed, firmness + pull)
    return transform


def _along_the_axes(matches: Floats) -> Layout:
    grid = math.isqrt(len(matches))
    lines, weights, allowed = _axis_maps(grid)
    cells = (matches - matches.mean()).reshape(grid, grid, grid, grid)  # [y, x] of the upload, then the reference's
    by_axis = np.stack([cells.transpose(0, 2, 1, 3), cells.transpose(1, 2, 0, 3)]).reshape(2, grid**2, grid**2)
    scores = weights @ by_axis @ weights.T * allowed
    turned, down, across = np.unravel_index(scores.argmax(), scores.shape)
    transform = np.array([[lines[across, 0], 0, lines[across, 1]], [0, *lines[down]], [0, 0, 1]], np.float64)
    return Layout(transform[:, [1, 0, 2]] if turned else transform, float(scores[turned, down, across]), matches)


def _by_consensus(matches: Floats) -> Layout | None:
    grid = math.isqrt(len(matches))
    centres = cell_centres(grid)
    firmest = np.argsort(-matches.max(axis=1), kind="stable")[: max(3, round(_FIRMEST * len(matches)))]
    starts, ends = centres[firmest], centres[matches[firmest].argmax(axis=1)]
    affine, agreed = cv2.estimateAffine2D(starts, ends, None, cv2.RANSAC, 1 / grid, _TRIALS, 0.99, 0)
    if affine is None:
        return None
    transform = _fitted(starts, ends, agreed.astype(np.float32))
    longer, shorter = np.linalg.svd(transform[:2, :2], compute_uv=False)
    if shorter < _SCALES[0] / 1.25 or longer > min(1.25 * _SCALES[-1], _MOST_STRETCH * shorter):
        return None
    weights = _nearness(transform, len(matches), 1.0)
    support = np.vdot(weights, matches - matches.mean()) / (grid * np.linalg.norm(weights) + 1e-9)
    return Layout(transform, float(support), matches)


def _nearness(transform: Transform, patches: int, width: float) -> Floats:
    """Weigh each pair of patches by how nearly one lands on the other: 0 from `width` patches away."""
    grid = math.isqrt(patches)
    centres = cell_centres(grid)
    landed = centres @ transform[:2, :2].T + transform[:2, 2]
    reach = width / grid * np.maximum(1, np.linalg.norm(transform[:2, :2], axis=1))
    near = np.maximum(0, 1 - np.abs(landed[:, :, None] - centres[:grid, 0]) / reach[:, None]).astype(np.float32)
    return np.asarray(near[:, 1, :, None] * near[:, 0, None, :]).reshape(patches, patches)


def _fitted(starts: Floats, ends: Floats, weights: Floats) -> Transform:
    root = np.sqrt(weights)
    affine = np.linalg.lstsq(root * np.column_stack([starts, np.ones(len(starts))]), root * ends, rcond=None)[0]
    return np.vstack([affine.T, [0.0, 0.0, 1.0]])
