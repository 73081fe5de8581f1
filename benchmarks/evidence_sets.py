"""The labelled pairs of the evidence benchmark: loose repaintings, and works that only resemble each other."""

import csv
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from artunmasked.arrays import Pixels
from artunmasked.demo.painter import repaint
from artunmasked.evaluation.derivation import picture_in, seed_for
from artunmasked.evaluation.edits import EDITS, EditError, jpeg
from artunmasked.intake.decode import decode
from artunmasked.matching.geometry import CORNERS

_BRUSHES = [(0.05, 0.025, 0.012), (0.06, 0.03, 0.018), (0.05, 0.025)]
_POOL_EACH = 10  # works an artist, among which palettes are matched


@dataclass(frozen=True)
class Labelled:
    upload: Path
    reference: Path
    derived: bool
    kind: str
    artist: str


def loose_repaint(path: Path, seed: int, *, keep_colours: bool) -> bytes:
    """Paint a work again as a hand might: shapes out of place, and often in other colours, cropped or mirrored."""
    rng, picture = np.random.default_rng(seed), picture_in(path.read_bytes())
    for edit, chance in (("recolour", 0 if keep_colours else 0.5), ("crop to 50%", 0.15), ("mirror", 0.15)):
        if rng.random() < chance:
            picture = EDITS[edit](picture, rng)
    pixels = _bent(np.asarray(picture), rng, rng.uniform(0, 0.04))
    return jpeg(Image.fromarray(repaint(pixels, seed % 2**31, brushes=_BRUSHES[rng.integers(len(_BRUSHES))])))


def _bent(pixels: Pixels, rng: np.random.Generator, reach: float) -> Pixels:
    height, width = pixels.shape[:2]
    shifts = cv2.resize(rng.normal(0, reach, (4, 4, 2)), (width, height), interpolation=cv2.INTER_CUBIC)
    places = np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + shifts * (width, height)
    return cv2.remap(pixels, places.astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)


def _palette(path: Path) -> np.ndarray:
    hsv = cv2.cvtColor(decode(path.read_bytes()).pixels, cv2.COLOR_RGB2HSV)
    counts = cv2.calcHist([hsv], [0, 1, 2], None, (18, 6, 3), [0, 180, 0, 256, 0, 256]).ravel()
    return np.sqrt(counts / counts.sum())


def made_pairs(artists: list[Path], folder: Path) -> Iterator[Labelled]:
    """For one work of every artist, yield a repainting, another of their works, and the nearest palette by another.

    Half of the last two kinds are repainted too, so that brushwork alone cannot give the label away.
    """
    pools = {artist.name: sorted(artist.iterdir()) for artist in artists}
    pools = {name: random.Random(name).sample(works, min(_POOL_EACH, len(works))) for name, works in pools.items()}
    everything = [work for works in pools.values() for work in works]
    palettes, owners = np.stack(list(map(_palette, everything))), np.array([work.parent.name for work in everything])

    def repainted(work: Path, *, keep_colours: bool = True) -> Path:
        if not (path := folder / f"{seed_for(work.parent.name, work.name, keep_colours):x}.jpg").exists():
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(loose_repaint(work, seed_for(work.name), keep_colours=keep_colours))
        return path

    for number, (artist, (work, sibling, *_)) in enumerate(pools.items()):
        matched = everything[np.argmax((palettes @ palettes[everything.index(work)]) * (owners != artist))]
        try:
            uploads = {
                "repaint": repainted(work, keep_colours=False),
                "same artist": repainted(sibling) if number % 2 else sibling,
                "same palette": matched if number % 2 else repainted(matched),
            }
        except EditError:  # a blank canvas
            continue
        yield from (Labelled(upload, work, kind == "repaint", kind, artist) for kind, upload in uploads.items())


def real_pairs(data: Path) -> Iterator[Labelled]:
    """Read real.csv, whose columns are group, upload, reference, and an `other` source from the same group."""
    with (data / "real.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            for column in ("reference", "other"):
                yield Labelled(
                    data / row["upload"], data / row[column], column == "reference", row["group"], row[column]
                )


def _noisy(picture: Image.Image, rng: np.random.Generator) -> Image.Image:
    pixels = np.asarray(picture)
    return Image.fromarray((pixels + rng.normal(0, 12, pixels.shape)).clip(0, 255).astype(np.uint8))


def _slanted(picture: Image.Image, rng: np.random.Generator) -> Image.Image:
    corners = CORNERS * np.array(picture.size, np.float32)
    warp = cv2.getPerspectiveTransform(
        corners, corners + (rng.uniform(-0.06, 0.06, (4, 2)) * picture.size).astype("f4")
    )
    return Image.fromarray(cv2.warpPerspective(np.asarray(picture), warp, picture.size, borderMode=cv2.BORDER_REFLECT))


STRESSES = {
    "crop to 80%": lambda picture, _: ImageOps.crop(picture, round(0.053 * min(picture.size))),
    "half size": lambda picture, _: picture.reduce(2),
    "hue and contrast": EDITS["recolour"],
    "noise": _noisy,
    "perspective": _slanted,
}
