"""Things that people do to a picture that is not theirs. Each is seeded, and ends in a JPEG."""

import io
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from artunmasked.demo.painter import paint, repaint
from artunmasked.intake.decode import NATIVE_PIXELS
from artunmasked_client import ArtUnmaskedError

Rng = np.random.Generator

# A turned strip fills the square on its length, so the length is bounded as well as the area.
_LONGEST_SIDE = 4096
_SHORTEST_SIDE = 16
# Fitted to a wall, a scene or a collage, a thinner picture is a line, or makes the sheet huge.
MOST_ASPECT_IN_A_FRAME = 20


class EditError(ArtUnmaskedError):
    """Nothing can be derived from a picture in the way that was asked."""

    code = "cannot_edit"


def bounded(image: Image.Image, *, most_aspect: float = _LONGEST_SIDE / _SHORTEST_SIDE) -> Image.Image:
    """Return a picture at a size that every edit can afford. One that is too small or too thin is refused."""
    short, long = sorted(image.size)
    if short < _SHORTEST_SIDE:
        raise EditError(f"the image is too small to edit: a side is under {_SHORTEST_SIDE} px")
    if long > most_aspect * short:
        raise EditError(f"the image is too thin to edit: one side is over {most_aspect:g} times the other")
    scale = min((NATIVE_PIXELS / (short * long)) ** 0.5, _LONGEST_SIDE / long)
    return image if scale >= 1 else _scaled(image, scale)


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


def _turned(image: Image.Image, rng: Rng) -> Image.Image:
    fill, expand = str(rng.choice(["white", "black"])), bool(rng.integers(2))
    return image.rotate(rng.uniform(10, 350), Image.Resampling.BICUBIC, expand=expand, fillcolor=fill)


def _hung(image: Image.Image, rng: Rng, scene: Image.Image, *, area: float, skew: float) -> Image.Image:
    """Put a picture over a share of a scene, with each corner moved by up to `skew` of its size."""
    canvas = np.array(ImageOps.fit(scene, (1200, 900)))
    room = np.array(canvas.shape[1::-1])
    scale = min((area * room.prod() / (image.width * image.height)) ** 0.5, *(room / image.size / (1 + 2 * skew)))
    picture = np.asarray(_scaled(image, scale))
    size = np.array(picture.shape[1::-1])
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    moved = corners + rng.uniform(-skew, skew, (4, 2)) * size
    moved += rng.random(2) * (room - np.ptp(moved, axis=0)) - moved.min(axis=0)
    warp = cv2.getPerspectiveTransform(corners.astype(np.float32), moved.astype(np.float32))
    return Image.fromarray(cv2.warpPerspective(picture, warp, room.tolist(), canvas, borderMode=cv2.BORDER_TRANSPARENT))


def _at_an_angle(image: Image.Image, rng: Rng, scene: Image.Image) -> Image.Image:
    return _hung(image, rng, scene, area=rng.uniform(0.3, 0.5), skew=0.15)


def _in_a_room(image: Image.Image, rng: Rng, scene: Image.Image) -> Image.Image:
    framed = ImageOps.expand(image, min(image.size) // 25, str(rng.choice(["black", "white", "#8a6a2f"])))
    return _hung(framed, rng, scene, area=rng.uniform(0.08, 0.15), skew=0.03)


def _collage(image: Image.Image, rng: Rng, scene: Image.Image) -> Image.Image:
    parts = [_scaled(part, 600 / part.height) for part in (image, scene)][:: int(rng.choice([1, -1]))]
    gap = int(rng.choice([0, 16]))
    sheet = Image.new("RGB", (parts[0].width + gap + parts[1].width, 600), "white")
    sheet.paste(parts[0], (0, 0))
    sheet.paste(parts[1], (parts[0].width + gap, 0))
    return sheet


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
    "any turn": _turned,
}
# These need a second picture, to set the first in or beside.
SCENE_EDITS: dict[str, Callable[[Image.Image, Rng, Image.Image], Image.Image]] = {
    "at an angle": _at_an_angle,
    "in a room": _in_a_room,
    "collage": _collage,
}
# These keep the composition and none of the pixels. All the others are copies.
IMITATIONS = ("repaint",)


def edited(image: Image.Image, edit: str, seed: int, scene: Image.Image | None = None) -> bytes:
    """Return the JPEG of an edit. Without a `scene`, one is painted. Raises `EditError` as `bounded` does."""
    rng = np.random.default_rng(seed)
    framed = partial(bounded, most_aspect=MOST_ASPECT_IN_A_FRAME)
    if edit in SCENE_EDITS:
        result = SCENE_EDITS[edit](framed(image), rng, framed(scene or Image.fromarray(paint(seed))))
    else:
        result = EDITS[edit](framed(image) if edit == "on a wall" else bounded(image), rng)
    return jpeg(result, int(rng.integers(50, 76))) if edit == "recompress" else jpeg(result)


def jpeg(image: Image.Image, quality: int = 85) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()
