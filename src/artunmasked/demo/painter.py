"""Seeded pictures with a composition and brushwork, and stroke-by-stroke repaintings of any picture."""

import cv2
import numpy as np

from artunmasked.arrays import Pixels


def paint(seed: int, width: int = 640, height: int = 480) -> Pixels:
    """Return a landscape for an even seed, and an abstract composition for an odd one."""
    rng = np.random.default_rng(seed)
    blend = np.linspace(0, 1, height)[:, None, None]
    canvas = np.repeat((1 - blend) * _colour(rng) + blend * _colour(rng), width, axis=1).astype(np.uint8)
    (_abstract if seed % 2 else _landscape)(canvas, rng)
    for grain, strength in ((3, 5), (12, 7), (60, 10)):
        noise = rng.normal(0, strength, (height // grain + 1, width // grain + 1, 1)).astype(np.float32)
        texture = cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]
        canvas = (canvas + texture).clip(0, 255).astype(np.uint8)
    return repaint(canvas, seed, brushes=(0.006,))


def repaint(source: Pixels, seed: int, *, brushes: tuple[float, ...] = (0.05, 0.025, 0.012)) -> Pixels:
    """Paint a picture again, with brushes whose widths are shares of its size. Strokes follow its edges."""
    rng = np.random.default_rng([seed, len(brushes)])
    height, width = source.shape[:2]
    canvas = np.asarray(cv2.blur(source, (25, 25)), np.uint8)
    for brush in brushes:
        size = max(1.0, brush * (width * height) ** 0.5)
        smooth = cv2.GaussianBlur(source, (0, 0), size / 3)
        down, across = np.gradient(smooth.mean(axis=2))
        count = int(1.5 * width * height / size**2)
        rows, columns = rng.integers(height, size=count), rng.integers(width, size=count)
        angles = np.arctan2(across[rows, columns], -down[rows, columns]) + rng.normal(0, 0.3, count)
        reach = np.stack([np.cos(angles), np.sin(angles)], axis=1) * size * rng.uniform(0.5, 1.5, (count, 1))
        centres = np.stack([columns, rows], axis=1) + rng.normal(0, size / 5, (count, 2))
        colours = (smooth[rows, columns] + rng.normal(0, 4, (count, 1))).clip(0, 255)
        starts, ends = ((centres + sign * reach).round().astype(int).tolist() for sign in (-1, 1))
        for start, end, colour in zip(starts, ends, colours.tolist(), strict=True):
            cv2.line(canvas, start, end, colour, max(1, round(0.7 * size)), cv2.LINE_AA)
    return canvas


def _colour(rng: np.random.Generator) -> list[float]:
    return [float(value) for value in (rng.uniform(30, 225) + rng.normal(0, 45, 3)).clip(0, 255)]


def _landscape(canvas: Pixels, rng: np.random.Generator) -> None:
    height, width = canvas.shape[:2]
    for _ in range(rng.integers(3, 7)):  # clouds
        centre, axes = (
            rng.uniform([0, 0], [width, 0.4 * height]),
            rng.uniform(0.03, 0.2) * np.array([width, height / 2]),
        )
        cv2.ellipse(canvas, centre.astype(int).tolist(), axes.astype(int).tolist(), 0, 0, 360, _colour(rng), -1)
    across = np.linspace(0, width, 40)
    for level in np.sort(rng.uniform(0.3, 0.85, 4)):
        ridge = height * (level + np.cumsum(rng.normal(0, 0.02, len(across))))
        outline = np.vstack([np.stack([across, ridge], axis=1), [[width, height], [0, height]]])
        cv2.fillPoly(canvas, [outline.astype(np.int32)], _colour(rng))
        for spot in rng.integers(len(across), size=4):  # trees and houses, larger in front
            foot, size = np.array([across[spot], ridge[spot] + 0.03 * height]), level * rng.uniform(0.05, 0.14) * height
            tree = [[-0.15, 0], [-0.15, -0.4], [-0.6, -0.4], [0, -2.2], [0.6, -0.4], [0.15, -0.4], [0.15, 0]]
            house = [[-0.8, 0], [-0.8, -0.8], [0, -1.5], [0.8, -0.8], [0.8, 0]]
            shape = np.array(tree if rng.random() < 0.6 else house)
            cv2.fillPoly(canvas, [(foot + size * shape).astype(np.int32)], _colour(rng))


def _abstract(canvas: Pixels, rng: np.random.Generator) -> None:
    size = np.array(canvas.shape[1::-1])
    for reach in np.geomspace(0.45, 0.06, 40):
        points = (size * (rng.random(2) + reach * rng.uniform(-1, 1, (4, 2)))).astype(np.int32)
        kind = rng.integers(3)
        if kind == 0:
            cv2.fillPoly(canvas, [points], _colour(rng))
        elif kind == 1:
            cv2.circle(canvas, points[0].tolist(), int(reach * size.min() / 2), _colour(rng), -1)
        else:
            cv2.polylines(canvas, [points], False, _colour(rng), max(2, int(size.min() / 50)))
