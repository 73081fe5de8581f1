"""The views of an image that the networks and the matcher read."""

import math

import cv2
import numpy as np

from artunmasked.arrays import Pixels

# About 512 x 384. Bounding the area, not a side, leaves a long strip enough rows to be recognised.
OVERVIEW_AREA = 196_608
OVERVIEW_MAX_SIDE = 4096
# An image is blank if next to none of its overview differs visibly from the rest.
_VISIBLE_LEVELS = 6
_VISIBLE_PIXELS = 12
_TILE_CANDIDATES_A_SIDE = 5
_HALVED_DOWN_TO = 128  # halving drops an odd row or column, which a thinner strip would miss


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resize without aliasing."""
    shrinking = width <= pixels.shape[1] and height <= pixels.shape[0]
    if not shrinking:
        # OpenCV averages areas only when both sides shrink, so a side that does shrink goes first.
        pixels = resize(pixels, min(width, pixels.shape[1]), min(height, pixels.shape[0]))
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method))


def overview(pixels: Pixels) -> Pixels:
    """Return the whole image at the size that matching works at and that galleries store."""
    height, width = pixels.shape[:2]
    scale = min(1.0, math.sqrt(OVERVIEW_AREA / (width * height)), OVERVIEW_MAX_SIDE / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    # A last step of under two would soften the edges that panels are found by.
    while min(size) >= _HALVED_DOWN_TO and min(pixels.shape[0] / size[1], pixels.shape[1] / size[0]) >= 4:
        pixels = _halved(pixels)
    return resize(pixels, *size)


def is_blank(view: Pixels) -> bool:
    """Return whether an overview is one flat colour, give or take noise."""
    smooth = cv2.blur(view, (3, 3))
    difference = cv2.absdiff(smooth, cv2.mean(smooth))  # type: ignore[call-overload]
    return bool(np.count_nonzero(difference > _VISIBLE_LEVELS) < _VISIBLE_PIXELS)


def tiles(pixels: Pixels, side: int, most: int) -> Pixels:
    """Return up to `most` squares at native resolution, the most telling first: [tiles, side, side, 3].

    Flat areas carry no trace of a generator, so tiles are ranked by their detail. Central ones are favoured,
    since frames, captions and watermarks sit at the edges. The choice depends on the pixels alone.
    """
    short = [(0, max(0, side - length)) for length in pixels.shape[:2]]
    if any(missing for _, missing in short):
        pixels = np.pad(pixels, [*short, (0, 0)], mode="symmetric")
    height, width = pixels.shape[:2]

    def worth(corner: tuple[int, int]) -> float:
        top, left = corner
        coarse = _halved(_halved(_halved(pixels[top : top + side, left : left + side])))
        detail = cv2.norm(coarse[1:], coarse[:-1], cv2.NORM_L1) + cv2.norm(coarse[:, 1:], coarse[:, :-1], cv2.NORM_L1)
        off_centre = math.hypot((top + side / 2) / height - 0.5, (left + side / 2) / width - 0.5)
        return detail * (1.0 - off_centre)

    corners = [(top, left) for top in _starts(height, side) for left in _starts(width, side)]
    best = sorted(corners, key=worth, reverse=True)[:most]
    return np.stack([pixels[top : top + side, left : left + side] for top, left in best])


def _halved(pixels: Pixels) -> Pixels:
    """OpenCV halves an image much faster than it shrinks one by any other factor."""
    height, width = (side // 2 for side in pixels.shape[:2])
    return resize(pixels[: 2 * height, : 2 * width], width, height)


def _starts(length: int, side: int) -> list[int]:
    """Spread tiles that do not overlap along one side, each starting on the 16 px grid that codecs use."""
    count = min(length // side, _TILE_CANDIDATES_A_SIDE)
    return [int((index + 0.5) * length / count - side / 2) // 16 * 16 for index in range(count)]
