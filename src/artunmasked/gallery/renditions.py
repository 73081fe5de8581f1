"""The small picture that a gallery keeps of each work, in place of the original file."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from artunmasked.arrays import Pixels
from artunmasked.gallery.descriptions import Description, Encoder

_QUALITY = 85


def compress(overview: Pixels) -> bytes:
    """Return an overview as WebP."""
    buffer = io.BytesIO()
    Image.fromarray(overview).save(buffer, "WEBP", quality=_QUALITY)
    return buffer.getvalue()


def describe(encoder: Encoder, renditions: Sequence[bytes]) -> list[Description]:
    """A work is described by its rendition, not its original, so that a rebuild gives the same descriptors."""
    return encoder.describe(list(map(expand, renditions))) if renditions else []


def expand(rendition: bytes) -> Pixels:
    """Return a rendition's pixels."""
    with Image.open(io.BytesIO(rendition), formats=["WEBP"]) as image:
        return np.array(image.convert("RGB"))
