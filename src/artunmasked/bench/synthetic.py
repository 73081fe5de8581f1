"""Fill a gallery with SYNTHETIC works, which are vectors with no image behind them."""

import itertools
import zlib
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import sqlalchemy as sa

from artunmasked.arrays import Floats
from artunmasked.gallery import Candidate, Gallery, schema
from artunmasked.matching.projections import unit
from artunmasked.screener import Screener
from artunmasked_sparse_ops.arrays import Integers

ARTISTS, SUBJECTS = 20_000, 2_000
PROLIFIC = "synthetic-0"  # has the first twentieth of the synthetic works
ROWS_A_COMMIT = 50_000


class Painters:
    """Makes vectors. Two by one artist have a cosine of about 0.2, and two of one subject about 0.15."""

    def __init__(self, dimensions: int) -> None:
        self._random, self._dimensions = np.random.default_rng(0), dimensions
        self._styles, self._subjects = self._directions(ARTISTS), self._directions(SUBJECTS)

    def artists(self, count: int) -> Integers:
        """Draw from all but the prolific one. A few have thousands of works, and most have dozens."""
        drawn: Integers = 1 + ((ARTISTS - 1) * self._random.random(count) ** 2).astype(int)
        return drawn

    def paint(self, artists: Integers) -> Floats:
        subjects = self._subjects[self._random.integers(SUBJECTS, size=len(artists))]
        return unit(
            0.2**0.5 * self._styles[artists] + 0.15**0.5 * subjects + 0.65**0.5 * self._directions(len(artists))
        )

    def _directions(self, count: int) -> Floats:
        return unit(self._random.standard_normal((count, self._dimensions), np.float32))


def fill(path: Path, total: int, dimensions: int) -> None:
    """Add synthetic works, artist by artist. Each has one byte for a rendition and one for a sketch."""
    with Gallery.open(path) as gallery:
        painters, missing = Painters(dimensions), max(total - gallery.count(), 0)
        artists = np.sort(np.concatenate([np.zeros(missing // 20, int), painters.artists(missing - missing // 20)]))
        for start in range(0, missing, ROWS_A_COMMIT):
            share = artists[start : start + ROWS_A_COMMIT]
            with gallery.database.writing() as connection:
                state = gallery.database.state(connection)
                keys = range(state.revision + 1, state.revision + 1 + len(share))
                vectors = map(bytes, painters.paint(share).astype(schema.VECTOR_TYPE))
                placeholder = zlib.crc32(b"-"), b"-"
                tables: dict[sa.Table, list[tuple[Any, ...]]] = {
                    schema.works: [
                        (key, f"synthetic/{key:08}", f"synthetic-{artist}", "{}", f"{key:064x}", 1, 1, "2000-01-01", 0)
                        for key, artist in zip(keys, share.tolist(), strict=True)
                    ],
                    schema.vectors: [
                        (key, state.fingerprint, zlib.crc32(data), data)
                        for key, data in zip(keys, vectors, strict=True)
                    ],
                    schema.sketches: [(key, state.fingerprint, *placeholder) for key in keys],
                    schema.styles: [(key, state.fingerprint, *placeholder) for key in keys],
                    schema.renditions: [(key, *placeholder) for key in keys],
                    schema.changes: [(key, key) for key in keys],
                }
                for table, rows in tables.items():
                    connection.exec_driver_sql(str(table.insert().compile(connection)), rows)
                connection.execute(schema.state.update().values(revision=keys[-1]))


def vector_length(path: Path) -> int:
    """Return the length of the vectors in a gallery that has works."""
    with Gallery.open(path) as gallery, gallery.database.reading() as connection:
        data = connection.execute(sa.select(schema.vectors.c.data).limit(1)).scalar_one()
    return len(np.frombuffer(data, schema.VECTOR_TYPE))


def furnish(screener: Screener, small: Path, uploads: list[Path]) -> None:
    """Give each synthetic work that the uploads retrieve the sketch and rendition of a real one that it displaced.

    The matcher then has the same candidates to verify as in the `small` gallery of real works.
    """
    search = Gallery.search

    def search_and_furnish(large: Gallery, *query: Any, **options: Any) -> list[Candidate]:
        hits, real_hits = (search(gallery, *query, **options) for gallery in (large, real))
        keys, real_keys = [hit.key for hit in hits], [hit.key for hit in real_hits]
        donors = itertools.cycle([key for key in real_keys if key not in keys] or real_keys)
        with large.database.writing() as connection:
            for key, donor in zip([hit.key for hit in hits if hit.work.startswith("synthetic/")], donors, strict=False):
                for table in (schema.sketches, schema.renditions):
                    data = connection.execute(sa.select(table.c.data).where(table.c.key == donor)).scalar_one()
                    connection.execute(table.update().where(table.c.key == key), schema.sealed(data))
        return hits

    with Gallery.open(small) as real, patch.object(Gallery, "search", search_and_furnish):
        list(screener.screen_many(uploads))
