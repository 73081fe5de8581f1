"""What happens to an image on its way to a platform. Both classes get the same, so it cannot tell them apart."""

import io

import numpy as np
from PIL import Image

from artunmasked.arrays import Pixels

_FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS, Image.Resampling.BOX)


def degrade(pixels: Pixels, rng: np.random.Generator, *, least_side: int) -> Pixels:
    """Mirror, resize and re-encode at random, keeping both sides at least `least_side` long."""
    image = Image.fromarray(pixels[:, ::-1] if rng.random() < 0.5 else pixels)
    if rng.random() < 0.6:
        scale = max(rng.uniform(0.45, 1.15), least_side / min(image.size))
        size = (round(image.width * scale), round(image.height * scale))
        image = image.resize(size, _FILTERS[rng.integers(len(_FILTERS))])
    codec = rng.choice(["JPEG", "WEBP", ""], p=[0.6, 0.25, 0.15])
    if codec:
        encoded = io.BytesIO()
        image.save(encoded, str(codec), quality=int(rng.integers(55, 96)), method=0)
        image = Image.open(encoded).convert("RGB")
    return np.asarray(image)
