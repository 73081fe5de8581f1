"""The uploads of the matching benchmark that derive from a known work."""

import csv
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from artunmasked.evaluation.edits import EDITS, SCENE_EDITS, edited
from artunmasked.intake.decode import decode
from setting import files_below

NINE = [edit for edit in EDITS if edit != "any turn"]
HARDER = ["any turn", *SCENE_EDITS]


@dataclass(frozen=True)
class Derived:
    group: str
    source: Path
    upload: Path


def edits(data: Path, folder: Path, each: int) -> Iterator[Derived]:
    """Write EACH works under the nine edits, and half as many under the harder ones, unless they are there."""
    works, scenes = files_below(data / "works"), files_below(data / "scenes")
    for number, edit in enumerate(NINE + HARDER):
        rng = random.Random(number)
        for seed, source in enumerate(rng.sample(works, each if edit in NINE else each // 2)):
            upload, scene = folder / edit / f"{seed}.jpg", rng.choice(scenes)
            if not upload.exists():
                upload.parent.mkdir(parents=True, exist_ok=True)
                upload.write_bytes(edited(_open(source), edit, seed, _open(scene) if edit in SCENE_EDITS else None))
            yield Derived(edit, source, upload)


def derivations(data: Path) -> list[Derived]:
    """Read derivations.csv, whose columns are group, source and upload."""
    with (data / "derivations.csv").open(newline="") as file:
        return [Derived(row["group"], data / row["source"], data / row["upload"]) for row in csv.DictReader(file)]


def _open(path: Path) -> Image.Image:
    return Image.fromarray(decode(path.read_bytes()).pixels)
