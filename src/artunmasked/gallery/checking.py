"""Find damage in a gallery."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import sqlalchemy as sa

from artunmasked.gallery import records, schema
from artunmasked.gallery.errors import GalleryError
from artunmasked.gallery.gallery import Gallery
from artunmasked_client import Work

Part = Literal["database", "rendition", "vector", "sketch", "style"]

_WORKS_A_READ = 200
_REINDEX = "remove the work and index its file again"
_REBUILD = "`artunmasked gallery rebuild` mends it"
_RESTORE = "restore the gallery from a backup, or index the works into a new one"
_PARTS: list[tuple[Part, sa.Table, str]] = [
    ("rendition", schema.renditions, _REINDEX),
    ("vector", schema.vectors, _REBUILD),
    ("sketch", schema.sketches, _REBUILD),
    ("style", schema.styles, _REBUILD),
]


@dataclass(frozen=True)
class Damage:
    """Something wrong with one work, or with the whole database if `work` is None, and what to do about it."""

    work: str | None
    part: Part
    message: str


def check(gallery: Gallery, *, advance: Callable[[int], None] = lambda _: None) -> Iterator[Damage]:
    """Read everything that is stored and yield what is damaged. `advance` is told how many more works are done."""
    try:
        for fault in gallery.database.faults():
            yield Damage(None, "database", f"{fault}: {_RESTORE}")
    except GalleryError as error:
        yield Damage(None, "database", str(error))
    remaining = gallery.works()
    while batch := list(islice(remaining, _WORKS_A_READ)):
        yield from sorted(_check_works(gallery, batch), key=lambda damage: damage.work or "")
        advance(len(batch))


def _check_works(gallery: Gallery, batch: list[Work]) -> list[Damage]:
    try:
        with gallery.database.reading() as connection:
            encoders, keys = gallery.database.state(connection).encoders, [work.key for work in batch]
            damage = []
            for part, table, advice in _PARTS:
                readers = encoders if table in schema.DESCRIPTORS else [None]
                # A work that only some encoders have described is sound: the others do so when they meet it.
                for rows in zip(*(records.blobs(connection, table, keys, one) for one in readers), strict=True):
                    present = [row for row in rows if row.data is not None]
                    if not present or not all(map(schema.intact, present)):
                        fault = "damaged" if present else "missing"
                        damage.append(Damage(rows[0].id, part, f"its {part} is {fault}: {advice}"))
            return damage
    except GalleryError as error:
        if len(batch) == 1:
            return [Damage(batch[0].id, "database", str(error))]
        return [damage for work in batch for damage in _check_works(gallery, [work])]
