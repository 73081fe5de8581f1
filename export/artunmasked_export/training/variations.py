"""Random chains of changes to a picture, under which its search vector should stay put.

They share no code with the edits that measure the product, so that training cannot learn those by heart.
"""

import string

import cv2
import numpy as np

from artunmasked.arrays import Floats, Pixels, Transform
from artunmasked.intake import views
from artunmasked.matching.geometry import MIRROR

Rng = np.random.Generator

_SAME: Transform = np.eye(3)
_QUARTER: Transform = np.array([[0.0, -1, 1], [1, 0, 0], [0, 0, 1]])


def vary(pixels: Pixels, rng: Rng) -> tuple[Pixels, Transform]:
    """Return the picture after at least one change and a JPEG, and the map from its unit square to the source's."""
    odds = {_restyle: 0.3, _crop: 0.5, _turn: 0.4, _recolour: 0.3, _scribble: 0.12, _inset: 0.1}
    while not (chosen := [change for change, chance in odds.items() if rng.random() < chance]):
        pass
    to_source = _SAME
    for change in chosen:
        pixels, back = change(pixels, rng)
        pixels, to_source = np.ascontiguousarray(pixels), to_source @ back
    encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR)), to_source


def _window(pixels: Pixels, left: int, top: int, width: int, height: int) -> Transform:
    rows, columns = pixels.shape[:2]
    return np.array([[width / columns, 0, left / columns], [0, height / rows, top / rows], [0, 0, 1]])


def _crop(pixels: Pixels, rng: Rng) -> tuple[Pixels, Transform]:
    shares = np.minimum(1, rng.uniform(0.4, 0.85) * np.exp(rng.normal(0, 0.1, 2)))
    height, width = np.maximum(1, shares * pixels.shape[:2]).astype(int)
    top, left = rng.integers(np.subtract(pixels.shape[:2], (height, width)) + 1)
    return pixels[top : top + height, left : left + width], _window(pixels, left, top, width, height)


def _turn(pixels: Pixels, rng: Rng) -> tuple[Pixels, Transform]:
    step = rng.choice([1, -1])
    pixels, back = pixels[:, ::step], _SAME if step == 1 else MIRROR
    if rng.random() < 0.65:
        quarters = int(rng.integers(1, 4))
        return np.rot90(pixels, quarters), back @ np.linalg.matrix_power(_QUARTER, quarters)
    height, width = pixels.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), rng.uniform(0.75, 1.3))
    turned = cv2.warpAffine(pixels, turn, (width, height), borderValue=[rng.uniform(0, 255)] * 3)
    size = np.diag([width, height, 1])
    return np.asarray(turned), back @ np.linalg.inv(np.vstack([turn, [0, 0, 1]]) @ size) @ size


def _recolour(pixels: Pixels, rng: Rng) -> tuple[Pixels, Transform]:
    values = (pixels / 255).astype(np.float32)
    grey = values.mean(axis=2, keepdims=True)
    hue = cv2.Rodrigues(np.full(3, rng.uniform(-1.2, 1.2)))[0]  # a turn about the grey axis
    values = grey + rng.uniform(0, 1.5) * (values - grey) @ hue + rng.normal(0, 0.04, 3)
    return np.asarray(255 * values.clip(0, 1) ** np.exp(rng.normal(0, 0.3)), np.uint8), _SAME


def _scribble(pixels: Pixels, rng: Rng) -> tuple[Pixels, Transform]:
    pixels = pixels.copy()
    height, width = pixels.shape[:2]
    for _ in range(rng.integers(1, 4)):
        text = "".join(rng.choice(list(string.ascii_letters + " " * 8), rng.integers(5, 16)))
        corner, size = (rng.random(2) * (width / 3, height)).astype(int).tolist(), rng.uniform(1, 4) * width / 800
        cv2.putText(pixels, text, corner, int(rng.integers(5)), size, rng.choice([0, 255], 3).tolist(), 1 + int(size))
    return pixels, _SAME


def _inset(pixels: Pixels, rng: Rng) -> tuple[Pixels, Transform]:
    back = _SAME
    for most in (0.06, 0.25):  # a frame, then a mount
        top, bottom, left, right = (rng.uniform(0, most, 4) * min(pixels.shape[:2])).astype(int).tolist()
        colour = (rng.uniform(0, 255) + rng.normal(0, 20, 3)).tolist()
        wider = cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_CONSTANT, value=colour).astype(np.uint8)
        pixels, back = wider, back @ _window(pixels, -left, -top, wider.shape[1], wider.shape[0])
    return pixels, back


def _restyle(pixels: Pixels, rng: Rng) -> tuple[Pixels, Transform]:
    """Keep the composition, a little bent, and give it another surface."""
    height, width = pixels.shape[:2]
    size = (height * width) ** 0.5

    def noise(cells: int, channels: int) -> Floats:
        coarse = rng.normal(0, 1, (cells, cells, channels)).astype(np.float32)
        return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)

    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1)
    bend = rng.uniform(0, 0.015) * noise(5, 2) + rng.uniform(0, 0.01) * noise(int(rng.integers(25, 80)), 2)
    pixels = np.asarray(cv2.remap(pixels, (grid + size * bend).astype(np.float32), None, 1, None, cv2.BORDER_REFLECT))  # type: ignore[call-overload]
    kind = rng.integers(3)
    if kind == 0:
        pixels = np.asarray(cv2.medianBlur(pixels, 1 + 2 * round(rng.uniform(0.005, 0.015) * size)))
    elif kind == 1:
        pixels = _dabs(pixels, rng, max(1.0, rng.uniform(0.008, 0.02) * size))
    grain = rng.uniform(0, 10) * noise(int(rng.integers(40, 160)), 2)[..., :1]
    return np.asarray((pixels + grain).clip(0, 255), np.uint8), _SAME


def _dabs(pixels: Pixels, rng: Rng, radius: float) -> Pixels:
    """Fill each cell of a random mosaic with the colour at its seed."""
    seeds = rng.random(pixels.shape[:2]) < 1 / radius**2
    if not seeds.any():
        return pixels
    cells = cv2.distanceTransformWithLabels((~seeds).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    size = seeds.shape[::-1]
    smooth = views.resize(views.resize(pixels, *(max(1, round(2 * side / radius)) for side in size)), *size)
    return np.asarray(smooth[seeds][cells[1] - 1])
