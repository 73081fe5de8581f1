"""Drop the repeats from collections of works, and split their artists between fitting and measuring."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import typer

from artunmasked.arrays import Floats
from artunmasked.attribution.concepts import Seen
from artunmasked.bundle import Bundle
from artunmasked.default_bundle import find_bundle
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked.matching.projections import PROJECTIONS, Projections
from artunmasked.runtime.engines import load_networks
from artunmasked.runtime.network import EMBEDDER, Networks
from artunmasked.runtime.rows import usable_cores
from artunmasked.runtime.tuning import choose_engines
from setting import files_below

Made = TypeVar("Made")

MEASURED_FROM = 20  # works: ten for a set, and as many for the gallery
_REPEAT_FROM = 0.6  # the cosine of two search vectors. It also takes some close versions of one subject
_ROWS = 2000


def for_each_seen(
    bundle: Bundle, networks: Networks, files: Sequence[Path], make: Callable[[Seen], Made]
) -> list[Made]:
    side = bundle.manifest.geometry.square

    def one(file: Path) -> Made:
        overview = views.overview(decode(file.read_bytes()).pixels)
        outputs = networks[EMBEDDER]({"pixels": views.resize(overview, side, side)[None]})
        return make(Seen(overview, outputs["embedding"][0], outputs["patches"][0]))

    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(one, files))


def firsts(vectors: Floats) -> list[int]:
    """Return the rows that repeat no earlier row."""
    repeats = [
        np.tril(vectors[start : start + _ROWS] @ vectors[: start + _ROWS].T >= _REPEAT_FROM, start - 1).any(axis=1)
        for start in range(0, len(vectors), _ROWS)
    ]
    return np.flatnonzero(~np.concatenate(repeats)).tolist()


def main(out: Path, collections: list[Path], bundle: Path | None = None) -> None:
    """Link each COLLECTION/<artist>/<work> into OUT/fit or OUT/test. An artist's name decides which."""
    models, files = find_bundle(bundle), files_below(*collections)
    projections = Projections.from_bytes(models.read(PROJECTIONS))
    networks = load_networks(models, choose_engines(models, "auto"))
    vectors = projections.vector(np.stack(for_each_seen(models, networks, files, lambda seen: seen.embedding)))
    kept = [files[row] for row in firsts(vectors)]
    works = Counter(file.parent.name for file in kept)
    tested = {name for name, count in works.items() if count >= MEASURED_FROM and zlib.crc32(name.encode()) % 2}
    for number, file in enumerate(kept):
        folder = out / ("test" if file.parent.name in tested else "fit") / file.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}{file.suffix}").symlink_to(file.resolve())
    print(f"{len(kept):,} of {len(files):,} works are kept, by {len(works)} artists")
    print(f"test: {sum(works[name] for name in tested):,} works by {len(tested)} artists")


if __name__ == "__main__":
    typer.run(main)
