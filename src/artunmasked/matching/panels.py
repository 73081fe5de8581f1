"""Find the pictures within a picture: a work on a wall, a print photographed at an angle, the halves of a collage.

The embedder sees such an upload as a room, or as two subjects at once, so each panel is searched for on its own.
That costs a pass of the embedder, so a panel needs a straight, unbroken edge on every side that the upload shows.
"""

import math

import cv2
import numpy as np

from artunmasked.arrays import Floats, Pixels, Transform
from artunmasked.intake import views
from artunmasked.matching.geometry import CORNERS, area_in_common

_SIDE = 256  # of the image in which edges are sought
_OVERHANG = 0.1 * _SIDE  # of a corner, beyond the upload
_LEAST_SEGMENT = 14  # pixels
_MOST_LINES = 28
_LEAST_STEP = 6  # levels of one colour, across an edge
_LEAST_COVER = 0.78  # of each side, by edge
_LEAST_SEAM_COVER = 0.84  # a single line is weaker evidence than four
_LEAST_AREA, _MOST_AREA = 0.05, 0.72  # of the upload. A larger panel is recognised without being cut out
_LEAST_SEAM_AREA = 0.24
_MOST_ASPECT = 3.2
_MOST_SHARED = 0.3  # of the larger of two panels; beyond it they are one picture, with and without its frame
_SEGMENT_SCALE = 0.8
_PARALLEL = math.cos(math.radians(33))
_SQUARE = math.cos(math.radians(62))
_TRUE = math.cos(math.radians(0.6))
_BORDERS = 4  # the first lines are the upload's own


def find_panels(overview: Pixels, most: int) -> list[Transform]:
    """Return maps from each panel's unit square to the upload's, the clearest first."""
    scale = min(1.0, _SIDE / math.sqrt(overview.shape[0] * overview.shape[1]))
    width, height = (round(scale * side) for side in overview.shape[1::-1])
    if not most or min(width, height) < 3 * _LEAST_SEGMENT:
        return []
    image = views.resize(overview, width, height)
    origins, directions = _lines(image)
    corners, clarity = _quadrilaterals(image, origins, directions)
    kept: list[Floats] = []
    for outline in (corners[np.argsort(-clarity, kind="stable")[:200]] / (width, height)).astype(np.float32):
        if all(
            area_in_common(outline, other) < _MOST_SHARED * max(map(cv2.contourArea, (outline, other)))
            for other in kept
        ):
            kept.append(outline)
            if len(kept) == most:
                break
    return [np.asarray(cv2.getPerspectiveTransform(CORNERS, _upright(outline)), np.float64) for outline in kept]


def _upright(outline: Floats) -> Floats:
    """Order corners clockwise from the top left."""
    clockwise = outline if cv2.contourArea(outline, oriented=True) > 0 else outline[::-1]
    return np.roll(clockwise, -int(clockwise.sum(axis=1).argmin()), axis=0)


def _segments(image: Pixels) -> Floats:
    """Return the [2, 2] ends of each straight edge, in brightness or in warmth: a sky may be as bright as the wall."""
    detector = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE, _SEGMENT_SCALE)
    planes = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.addWeighted(image[..., 0], 0.7, image[..., 2], -0.7, 128)
    found = [ends.reshape(-1, 2, 2) for plane in planes if (ends := detector.detect(plane)[0]) is not None]
    return np.asarray(np.concatenate([np.empty((0, 2, 2)), *found]) + 0.5, np.float32)


def _lines(image: Pixels) -> tuple[Floats, Floats]:
    """Return a point on, and the direction of, each border and each of the longest straight lines."""
    height, width = image.shape[:2]
    origins = [(0.0, 0.0), (0.0, height), (0.0, 0.0), (width, 0.0)]
    directions = [(1.0, 0.0), (1.0, 0.0), (0.0, 1.0), (0.0, 1.0)]
    ends = _segments(image)
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    order = np.argsort(-lengths)[: min(200, np.count_nonzero(lengths >= _LEAST_SEGMENT / 2))]
    ends, lengths = ends[order], lengths[order]
    along = (ends[:, 1] - ends[:, 0]) / lengths[:, None]
    normals = along[:, ::-1] * (1, -1)
    levels = (normals * ends[:, 0]).sum(axis=1, keepdims=True)
    near_start, near_end = (np.abs(normals @ ends[:, end].T - levels) < 1.2 for end in (0, 1))
    in_line = near_start & near_end  # [segment, the segments that continue it]
    free = np.ones(len(ends), bool)
    seeds, repeats = np.argsort(-(in_line @ lengths + lengths)), (lengths // 7).astype(int)
    for seed in seeds[lengths[seeds] >= _LEAST_SEGMENT].tolist():
        if free[seed] and len(origins) < _BORDERS + _MOST_LINES:
            members = in_line[seed] & free
            free &= ~members
            points = np.repeat(ends[members], repeats[members], axis=0).reshape(-1, 2)
            across, down, x, y = cv2.fitLine(points, cv2.DIST_L2, 0, 0.01, 0.01).ravel()
            origins.append((x, y))
            directions.append((across, down))
    return np.array(origins, np.float32), np.array(directions, np.float32)


def _edge_run(image: Pixels, origins: Floats, directions: Floats, reach: int) -> Floats:
    """Count, cumulatively along each line from -reach to reach, the pixels at which colour steps across it."""
    ways = directions.T[..., None]  # [x and y, lines, 1]
    points = origins.T[..., None] - 0.5 + np.arange(-reach, reach + 1, dtype=np.float32) * ways

    def step(offset: Floats) -> Floats:
        ends = [
            cv2.remap(image, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            for x, y in (points + offset, points - offset)
        ]
        return np.asarray(np.maximum.reduce(cv2.split(cv2.absdiff(*ends))), np.float32)

    across, along = step(1.2 * np.stack([ways[1], -ways[0]])), step(1.2 * ways)
    return np.cumsum((across >= _LEAST_STEP) & (across > 1.3 * along), axis=1, dtype=np.float32)


def _quadrilaterals(image: Pixels, origins: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Return the [4, 2] corners of each panel that four of the lines enclose, and how clear it is."""
    height, width = image.shape[:2]
    # Each line is followed from its point nearest the centre, as far as a corner may lie.
    reach = math.ceil(math.hypot(width / 2 + _OVERHANG, height / 2 + _OVERHANG)) + 1
    to_centre = np.array([width, height], np.float32) / 2 - origins
    origins = origins + np.rint((to_centre * directions).sum(axis=1, keepdims=True)) * directions
    normals = directions[:, ::-1] * (1, -1)
    cosines, sines = np.abs(directions @ directions.T), directions @ normals.T
    # How far along each line every other one crosses it.
    crossing = ((origins[None] - origins[:, None]) * normals[None]).sum(axis=2) / np.where(sines == 0, 1e-6, sines)
    first, second = np.nonzero(np.triu(cosines > _PARALLEL, 1))
    square = cosines < _SQUARE
    crosses_both = square[first] & square[second]
    one, other = np.nonzero(np.triu(crosses_both[:, first] & crosses_both[:, second]))
    sides = np.stack([first[one], first[other], second[one], second[other]], axis=1)  # in order, round the panel

    starts, ends = (crossing[sides, np.roll(sides, way, axis=1)].clip(-reach, reach) for way in (1, -1))
    run = _edge_run(image, origins, directions, reach)
    lengths = np.abs(ends - starts)
    cover = np.abs(run[sides, (ends + reach).astype(int)] - run[sides, (starts + reach).astype(int)])
    real = sides >= _BORDERS
    cover = np.where(real, cover / np.maximum(lengths, 1), 1)
    wanted = (cover.min(axis=1) >= _LEAST_COVER) & (lengths.min(axis=1) * _MOST_ASPECT > lengths.max(axis=1))
    sides, starts, cover, real = sides[wanted], starts[wanted], cover[wanted], real[wanted].sum(axis=1)

    corners = origins[sides] + starts[..., None] * directions[sides]
    (ax, ay), (bx, by) = ((corners[:, index + 2] - corners[:, index]).T for index in (0, 1))
    area = np.abs(ax * by - ay * bx) / 2 / (width * height)
    within = ((corners > -_OVERHANG) & (corners < np.add((width, height), _OVERHANG))).all(axis=(1, 2))
    # Sides that run along the upload's border bear no witness, so such a panel must be large, square and clean.
    cut_square = np.abs(directions[sides]).max(axis=2).min(axis=1) > _TRUE
    seam = cut_square & (cover.min(axis=1) >= _LEAST_SEAM_COVER) & (area >= _LEAST_SEAM_AREA)
    wanted = (
        within & (area >= _LEAST_AREA) & (area <= _MOST_AREA) & ((real == 4) | seam | ((real == 3) & (area > 0.12)))
    )
    return corners[wanted], (cover.mean(axis=1) + 0.05 * np.log(area + 1e-9) + 0.03 * real)[wanted]
