"""Turn a file's bytes into upright sRGB pixels."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from artunmasked.arrays import Pixels


@dataclass(frozen=True)
class Decoded:
    """Upright, opaque sRGB pixels, reduced if the image is large, and its upright size before that."""

    pixels: Pixels
    width: int
    height: int


def decode(data: bytes) -> Decoded:
    """Decode an image, or raise `ImageError` with the cause."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    factor = 1
    while image.width * image.height > 4_500_000 * factor**2 and min(image.size) >= 448 * factor:
        factor *= 2
    return Decoded(np.asarray(flat.reduce(factor)), *image.size)
