"""Transforms between images, each taken as a unit square, so that they hold at any resolution."""

from functools import cache

import cv2
import numpy as np

from artunmasked.arrays import Floats, Transform

CORNERS: Floats = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
MIRROR: Transform = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])


def move(points: Floats, transform: Transform) -> Floats:
    """Map [points, 2]."""
    return np.asarray(cv2.perspectiveTransform(points[None], transform)[0], np.float32)


@cache
def cell_centres(grid: int) -> Floats:
    """Return the (x, y) of each patch, row by row."""
    steps = (np.arange(grid, dtype=np.float32) + 0.5) / grid
    return np.asarray(np.stack(np.meshgrid(steps, steps), axis=-1)).reshape(-1, 2)


def area_in_common(first: Floats, second: Floats) -> float:
    """Return the area that two convex outlines share."""
    return max(0.0, float(cv2.intersectConvexConvex(first, second)[0]))


def to_unit_square(width: int, height: int) -> Transform:
    """Return the map from an image's pixels."""
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])


def shared_outline(transform: Transform) -> Floats:
    """Return the part of the second image's square that the first covers. The transform must keep it convex."""
    outline = cv2.intersectConvexConvex(move(CORNERS, transform), CORNERS)[1]
    return np.zeros((1, 2), np.float32) if outline is None else np.asarray(outline, np.float32).reshape(-1, 2)
