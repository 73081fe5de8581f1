"""What happens to an image on its way to a platform. Both classes get the same, so it cannot tell them apart."""

import io
import math

import cv2
import numpy as np
from PIL import Image

from artunmasked.arrays import Pixels

_FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS, Image.Resampling.BOX)
_WIDEST = 1.5
_LEAST_SCALE = 0.45
_SHORT_SIDE_LIMITS = (400, 1600)


def repost(pixels: Pixels, rng: np.random.Generator, *, least_side: int) -> bytes:
    """Return a file of a whole image, reshaped, resized and encoded at random. No side shrinks below `least_side`."""
    height, width = pixels.shape[:2]
    # Generators favour a few shapes and sizes, which the embedder's square would otherwise give away.
    aspect = _WIDEST ** rng.uniform(-1, 1)
    kept = np.array([min(width, height * aspect), min(height, width / aspect)]) * rng.uniform(0.9, 1)
    across, down = np.clip(kept.astype(int), least_side, (width, height))
    left, top = (round(spare * rng.uniform(0.25, 0.75)) for spare in (width - across, height - down))
    image = Image.fromarray(_mirrored(pixels[top : top + down, left : left + across], rng))

    limit = math.exp(rng.uniform(*np.log(_SHORT_SIDE_LIMITS)))
    scale = rng.uniform(_LEAST_SCALE, 1.15) if rng.random() < 0.55 else 1
    scale = max(min(scale, limit / min(image.size)), least_side / min(image.size))
    if scale != 1:
        size = (round(image.width * scale), round(image.height * scale))
        image = image.resize(size, _FILTERS[rng.integers(len(_FILTERS))], reducing_gap=2)
    return _encode(image, rng)


def worn(tile: Pixels, rng: np.random.Generator) -> Pixels:
    """Return a tile in one of its eight orientations, and now and then blurred, noisy or encoded once more."""
    tile = np.rot90(_mirrored(tile, rng), rng.integers(4))
    if rng.random() < 0.1:
        tile = np.asarray(cv2.GaussianBlur(tile, (0, 0), rng.uniform(0.4, 1.2)))
    if rng.random() < 0.15:
        noise = rng.uniform(1, 8) * rng.standard_normal(tile.shape, np.float32)
        tile = (tile + noise).round().clip(0, 255).astype(np.uint8)
    if rng.random() < 0.3:
        tile = np.asarray(Image.open(io.BytesIO(_encode(Image.fromarray(tile), rng))).convert("RGB"))
    return tile


def _mirrored(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    return np.asarray(cv2.flip(pixels, 1)) if rng.random() < 0.5 else pixels


def _encode(image: Image.Image, rng: np.random.Generator) -> bytes:
    codec = str(rng.choice(["JPEG", "WEBP", "PNG"], p=[0.6, 0.2, 0.2]))
    quality = round(rng.triangular(40, 90, 98))
    encoded = io.BytesIO()
    image.save(encoded, codec, quality=quality, subsampling=int(rng.choice([0, 2, 2])), method=0, compress_level=0)
    return encoded.getvalue()
