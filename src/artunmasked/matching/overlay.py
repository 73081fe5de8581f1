"""Lay an upload over a reference, so that the two can be compared pixel by pixel."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from artunmasked.arrays import Mask, Pixels, Transform
from artunmasked.intake import views
from artunmasked.matching.geometry import CORNERS, move, to_unit_square

_LEAST_SIDE = 8
_LEAST_AREA, _MOST_AREA = 1 / 25, 25


@dataclass(frozen=True)
class Overlay:
    """The part that two images share, on one canvas."""

    upload: Pixels
    reference: Pixels
    shared: Mask  # false where the upload does not reach
    to_reference: Transform  # from the canvas's pixels to the reference's unit square
    box: tuple[float, float, float, float]  # the canvas in that square: left, top, right, bottom
    native: float  # the side of the canvas at which the coarser image has one pixel for each of its own


def overlay(upload: Pixels, reference: Pixels, transform: Transform, side: int) -> Overlay | None:
    """Return the shared part on a canvas of about `side` squared pixels, or None if the transform is absurd."""
    outline = move(CORNERS, transform)
    if not (np.isfinite(outline).all() and cv2.isContourConvex(outline)):
        return None
    area = cv2.contourArea(outline)  # of the upload, in references
    (left, top), (right, bottom) = outline.min(axis=0).clip(0, 1), outline.max(axis=0).clip(0, 1)
    box = float((right - left) * (bottom - top))
    if not _LEAST_AREA <= area <= _MOST_AREA or box < _LEAST_AREA:
        return None
    aspect = math.sqrt((right - left) * reference.shape[1] / ((bottom - top) * reference.shape[0]))
    width, height = max(_LEAST_SIDE, round(side * aspect)), max(_LEAST_SIDE, round(side / aspect))
    to_reference = np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]]) @ to_unit_square(
        width, height
    )
    to_upload = np.linalg.inv(transform) @ to_reference

    upload_pixels, reference_pixels = (image.shape[0] * image.shape[1] for image in (upload, reference))
    inside = np.ones((64, 64), np.uint8)
    return Overlay(
        upload=_draw(upload, to_upload, width, height),
        reference=_draw(reference, to_reference, width, height),
        shared=_warp(inside, to_upload, width, height, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT).astype(bool),
        to_reference=to_reference,
        box=(float(left), float(top), float(right), float(bottom)),
        native=math.sqrt(box * min(reference_pixels, upload_pixels / area)),
    )


def cut_out(image: Pixels, part: Transform) -> Pixels:
    """Return a quadrilateral of an image as a rectangle, at about the resolution that it has there."""
    outline = move(CORNERS, part) * image.shape[1::-1]
    top, right, bottom, left = np.linalg.norm(outline - np.roll(outline, -1, axis=0), axis=1)
    width, height = max(1, round((top + bottom) / 2)), max(1, round((left + right) / 2))
    return _warp(image, part @ to_unit_square(width, height), width, height, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)


def _draw(image: Pixels, to_image: Transform, width: int, height: int) -> Pixels:
    """Shrink to the canvas's scale first: a warp only samples, and would alias."""
    steps = np.linalg.norm(to_image[:2, :2] / to_image[2, 2], axis=1)  # of the image, for one pixel of the canvas
    size = [max(1, min(length, round(1 / step))) for length, step in zip(image.shape[1::-1], steps, strict=True)]
    return _warp(views.resize(image, *size), to_image, width, height, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)


def _warp(image: Pixels, to_image: Transform, width: int, height: int, method: int, border: int) -> Pixels:
    matrix = np.linalg.inv(to_unit_square(image.shape[1], image.shape[0])) @ to_image
    flags = method | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpPerspective(image, matrix, (width, height), flags=flags, borderMode=border))
