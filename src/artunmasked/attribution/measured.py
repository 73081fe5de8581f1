"""Attributes that are measured on the pixels, and so have plain names."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from artunmasked.arrays import Floats, Pixels
from artunmasked.attribution.concepts import WHOLE, Concept, Seen
from artunmasked.intake import views
from artunmasked_sparse_ops.arrays import Integers

_SIDE = 128  # so that a thumbnail measures much as a scan does


class _Scale(NamedTuple):
    steps: tuple[float, float, float]  # the quartiles of 13,000 paintings, in CIELAB units
    levels: tuple[str, str, str, str]


# Galleries store these levels by their places, so this table is part of the bundle's format.
_SCALES = {
    "palette tone": _Scale((42, 53, 65), ("dark", "fairly dark", "fairly light", "light")),
    "palette strength": _Scale((11, 17, 24), ("greyish", "muted", "colourful", "vivid")),
    "palette warmth": _Scale((3, 9, 16), ("cool or neutral", "slightly warm", "warm", "very warm")),
    "palette range": _Scale((9, 13, 20), ("nearly one colour", "narrow", "varied", "wide")),
    "contrast": _Scale((15, 19, 23), ("low", "fairly low", "fairly high", "high")),
    "line strength": _Scale((15, 19, 24), ("soft", "fairly soft", "firm", "hard")),
    "line direction": _Scale((0.11, 0.2, 0.35), ("every way", "mixed", "often level or upright", "level and upright")),
    "texture": _Scale((0.7, 1.3, 2.1), ("smooth", "fairly smooth", "grainy", "busy")),
}
ASPECTS = len(_SCALES)


class MeasuredAttributes:
    """Gives every image one level of each aspect."""

    def __init__(self) -> None:
        self.concepts = [Concept(aspect, level) for aspect, scale in _SCALES.items() for level in scale.levels]

    def score(self, images: Sequence[Seen]) -> Floats:
        return np.stack([_levels(_measure(image.overview)) for image in images])

    def locate(self, image: Seen, tags: Integers) -> Floats:
        return np.full((len(tags), 4), WHOLE, np.float32)


def _levels(values: dict[str, float]) -> Floats:
    reached = [np.searchsorted(scale.steps, values[aspect]) for aspect, scale in _SCALES.items()]
    return np.eye(4, dtype=np.float32)[reached].ravel()


def _measure(overview: Pixels) -> dict[str, float]:
    lab = cv2.cvtColor(views.resize(overview, _SIDE, _SIDE), cv2.COLOR_RGB2Lab).astype(np.float32)
    light, red, yellow = lab[..., 0] / 2.55, lab[..., 1] - 128, lab[..., 2] - 128
    slopes = (cv2.Sobel(light, -1, 1, 0) + 1j * cv2.Sobel(light, -1, 0, 1)) / 8
    steepness = np.abs(slopes)
    return {
        "palette tone": light.mean(),
        "palette strength": np.hypot(red, yellow).mean(),
        "palette warmth": (red + yellow).mean() / np.sqrt(2),
        "palette range": np.sqrt(red.var() + yellow.var()),
        "contrast": light.std(),
        "line strength": float(np.quantile(steepness, 0.98)),
        # 1 if every edge is level or upright, and -1 if every edge is diagonal.
        "line direction": np.average(np.cos(4 * np.angle(slopes)), weights=steepness**2 + 1e-9),
        "texture": float(np.median(cv2.absdiff(light, cv2.blur(light, (3, 3))))),
    }
