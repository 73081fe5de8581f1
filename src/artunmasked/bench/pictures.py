"""The images that a run measures on: the user's, or painted ones."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from artunmasked.bench.timing import BenchError
from artunmasked.demo.painter import paint
from artunmasked.evaluation.derivation import picture_in
from artunmasked.evaluation.edits import EditError
from artunmasked_client import ImageError, Upload

MEGAPIXEL = 1152, 864
_PAINTERS = 5
_GRAIN = 4  # of 255, about a phone's


@dataclass(frozen=True)
class Pictures:
    """Works, whose folders name their artists, and other images to upload."""

    works: list[Path]
    others: list[Path]
    origin: str

    @classmethod
    def painted(cls, folder: Path, works: int, others: int) -> "Pictures":
        files = [folder / f"painter-{seed % _PAINTERS}" / f"{seed}.jpg" for seed in range(works + others)]
        for seed, file in enumerate(files):
            file.parent.mkdir(parents=True, exist_ok=True)
            grainy(Image.fromarray(paint(seed)), MEGAPIXEL).save(file, quality=85)
        return cls(files[:works], files[works:], "SYNTHETIC: painted by a script, as JPEGs of 1 MP")

    @classmethod
    def drawn(cls, uploads: Iterable[Path], references: Iterable[Path] | None, works: int, others: int) -> "Pictures":
        """Draw usable files, the same each time. With no `references`, up to half of the uploads become the works."""
        if references is None:
            files = list(islice(_usable(uploads), works + others))
            split = min(works, len(files) // 2)
            chosen, rest = files[:split], files[split : split + others]
        else:
            chosen, rest = list(islice(_usable(references), works)), list(islice(_usable(uploads), others))
        if not (chosen and rest):
            raise BenchError("that takes at least two images that can be read and are not blank: name more")
        return cls(chosen, rest, "yours")


def picture_of(file: Path) -> Image.Image:
    return picture_in(Upload(file).read())


def grainy(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Resize a picture and add noise, without which an enlargement would be unfairly small and quick to decode."""
    pixels = np.asarray(picture.resize(size, Image.Resampling.BICUBIC)).astype(np.int16)
    noise = np.random.default_rng(0).integers(-_GRAIN, _GRAIN + 1, (*pixels.shape[:2], 1), np.int16)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def _usable(files: Iterable[Path]) -> Iterator[Path]:
    shuffled = list(files)
    random.Random(0).shuffle(shuffled)
    for file in shuffled:
        try:
            picture_of(file)
        except (ImageError, EditError):
            continue
        yield file.absolute()
