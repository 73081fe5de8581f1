"""Nine things that people do to a picture that is not theirs. Each is seeded, and ends in a JPEG."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from artunmasked.demo.painter import paint, repaint

Rng = np.random.Generator


def _scaled(image: Image.Image, scale: float) -> Image.Image:
    return image.resize((round(image.width * scale), round(image.height * scale)))


def _crop(image: Image.Image, rng: Rng, area: float) -> Image.Image:
    width, height = (int(side * area**0.5) for side in image.size)
    left, top = int(rng.integers(image.width - width)), int(rng.integers(image.height - height))
    return image.crop((left, top, left + width, top + height))


def _recolour(image: Image.Image, rng: Rng) -> Image.Image:
    hue, saturation, value = image.convert("HSV").split()
    shift = int(rng.integers(20, 60))
    shifted = Image.merge("HSV", (hue.point(lambda level: (level + shift) % 256), saturation, value))
    return ImageEnhance.Contrast(shifted.convert("RGB")).enhance(rng.uniform(0.7, 1.3))


def _caption(image: Image.Image, rng: Rng) -> Image.Image:
    image = image.copy()
    font = ImageFont.load_default(image.width // 9)
    for text, level in (("LIMITED EDITION", rng.uniform(0.08, 0.2)), ("ORDER TODAY", rng.uniform(0.8, 0.92))):
        centre = (image.width / 2, image.height * level)
        ImageDraw.Draw(image).text(centre, text, "white", font, anchor="mm", stroke_width=3, stroke_fill="black")
    return image


def _on_a_wall(image: Image.Image, rng: Rng) -> Image.Image:
    wall = Image.blend(Image.new("RGB", (1000, 800), "#d8d2c4"), Image.fromarray(paint(1, 1000, 800)), 0.08)
    framed = ImageOps.expand(_scaled(image, (200_000 / (image.width * image.height)) ** 0.5), 18, "#3b2a1a")
    tilted = framed.convert("RGBA").rotate(rng.uniform(-7, 7), Image.Resampling.BICUBIC, expand=True)
    corner = [int(rng.uniform(0.2, 0.8) * (room - side)) for room, side in zip(wall.size, tilted.size, strict=True)]
    wall.paste(tilted, (corner[0], corner[1]), tilted)
    return wall


EDITS: dict[str, Callable[[Image.Image, Rng], Image.Image]] = {
    "recompress": lambda image, rng: _scaled(image, rng.uniform(0.5, 0.8)),
    "crop to 50%": lambda image, rng: _crop(image, rng, 0.5),
    "crop to 20%": lambda image, rng: _crop(image, rng, 0.2),
    "mirror": lambda image, _: ImageOps.mirror(image),
    "quarter turn": lambda image, rng: image.rotate(int(rng.choice([90, 270])), expand=True),
    "recolour": _recolour,
    "caption": _caption,
    "on a wall": _on_a_wall,
    "repaint": lambda image, rng: Image.fromarray(repaint(np.asarray(image), int(rng.integers(2**31)))),
}


def edited(image: Image.Image, edit: str, seed: int) -> bytes:
    """Return the JPEG of an edit."""
    rng = np.random.default_rng(seed)
    encoded = io.BytesIO()
    EDITS[edit](image, rng).save(encoded, "JPEG", quality=int(rng.integers(50, 76)) if edit == "recompress" else 85)
    return encoded.getvalue()
