"""Make labelled copies and imitations of a work. Each depends on the seed, the work and its recipe alone."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from artunmasked.evaluation import edits
from artunmasked.evaluation.labels import Class, Label, Origin
from artunmasked.file_names import slug
from artunmasked.intake import views
from artunmasked.intake.decode import decode

Picture = Image.Image


@dataclass(frozen=True)
class Recipe:
    """A way to derive an image. `make` takes a picture and a seed, and returns a JPEG or raises `EditError`."""

    group: str
    kind: Class
    make: Callable[[Picture, int], bytes]
    origin: Origin | None = None


def edit_recipe(edit: str, scenes: Sequence[Callable[[], Picture]] = ()) -> Recipe:
    """Return the recipe of a named edit. Those that need a second picture load one of `scenes`, or paint one."""

    def make(picture: Picture, seed: int) -> bytes:
        scene = scenes[seed % len(scenes)]() if scenes and edit in edits.SCENE_EDITS else None
        return edits.edited(picture, edit, seed, scene)

    return Recipe(edit, "imitation" if edit in edits.IMITATIONS else "copy", make)


def generated_recipe(group: str, generate: Callable[[Picture, int], Picture]) -> Recipe:
    """Return the recipe of a model that paints a picture again."""

    def make(picture: Picture, seed: int) -> bytes:
        imitation = generate(edits.bounded(picture, most_aspect=edits.MOST_ASPECT_IN_A_FRAME), seed)
        if _is_blank(imitation):
            raise edits.EditError("the model gave a blank image, as its safety checker does for a nude")
        return edits.jpeg(imitation)

    return Recipe(group, "imitation", make, "ai")


def picture_in(data: bytes) -> Picture:
    """Decode a file as screening would, ready to edit. Raises `ImageError` or `EditError`."""
    picture = edits.bounded(Image.fromarray(decode(data).pixels))
    if _is_blank(picture):
        raise edits.EditError("the image is blank")
    return picture


def seed_for(*parts: int | str) -> int:
    """Return a seed that is the same for the same parts, in every process."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:8], "big") >> 1


@dataclass(frozen=True)
class Derivation:
    """The `number`th image that a recipe makes of a work."""

    work: str
    artist: str
    recipe: Recipe
    number: int

    @property
    def label(self) -> Label:
        recipe = self.recipe
        return Label(kind=recipe.kind, work=self.work, artist=self.artist, group=recipe.group, origin=recipe.origin)

    @property
    def path(self) -> str:
        """A relative path that is the work's alone, and safe on any system whatever its id holds."""
        return f"{slug(self.recipe.group)}/{slug(self.work)}-{seed_for(self.work):016x}-{self.number}.jpg"

    def make(self, picture: Picture, seed: int) -> bytes:
        return self.recipe.make(picture, seed_for(seed, self.work, self.recipe.group, self.number))


def _is_blank(picture: Picture) -> bool:
    return views.is_blank(views.overview(np.asarray(picture)))
