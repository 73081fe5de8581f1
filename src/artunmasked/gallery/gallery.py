"""A gallery: the reference works that uploads are matched against."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

from artunmasked.arrays import Floats, Pixels
from artunmasked.devices import Device
from artunmasked.gallery import records, renditions, schema
from artunmasked.gallery.catalogue import Candidate, Catalogue
from artunmasked.gallery.changes import Changes, check_continues, gained_since, removed_since
from artunmasked.gallery.database import Database, State
from artunmasked.gallery.errors import GalleryError
from artunmasked.gallery.records import Work
from artunmasked.gallery.vectors import EXACT_UP_TO

_WORKS_A_READ = 1000
_IDS_IN_A_MESSAGE = 10


class Gallery:
    """An opened gallery. Threads may share it, and other processes may change it meanwhile."""

    def __init__(self, database: Database, fingerprint: str | None, exact_up_to: int, device: Device) -> None:
        self.database = database
        self.device = device
        self._fingerprint = fingerprint
        self._catalogue = Catalogue(database, fingerprint, exact_up_to, device)

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        fingerprint: str | None = None,
        create: bool = False,
        exact_up_to: int = EXACT_UP_TO,
        device: Device = "cpu",
    ) -> "Gallery":
        """Open a gallery's folder. Given a `fingerprint`, refuse one that is for another encoder, now or later.

        With more works than `exact_up_to`, searches on the CPU are approximate. `device` is where the gallery is
        searched, and where its works and artists are compared with uploads.
        """
        database = Database(Path(path), create=create)
        with database.reading() as connection:
            database.state(connection, fingerprint)
        return cls(database, fingerprint, exact_up_to, device)

    def close(self) -> None:
        self._catalogue.clear()
        self.database.close()

    def __enter__(self) -> "Gallery":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def count(self) -> int:
        """Return the number of works."""
        with self.database.reading() as connection:
            return int(connection.execute(sa.select(sa.func.count()).select_from(schema.works)).scalar_one())

    def refresh(self) -> int:
        """Let searches see every change made so far, and return the revision, which rises with each change."""
        return self._catalogue.refresh()

    def searchable(self) -> int:
        """Return the number of works as of the last refresh, without reading the database."""
        return self._catalogue.count()

    def search(
        self, vector: Floats, k: int, *, uploader: str | None = None, among: Sequence[str] | None = None
    ) -> list[Candidate]:
        """Return the k works nearest to a unit vector, and the uploader's own nearest k besides, best first.

        Given `among`, only those artists' works are searched.
        """
        return self._catalogue.search(vector, k, uploader, among)

    def sketches(self, keys: Iterable[int]) -> dict[int, bytes]:
        """Return the sketches of those works that are still in the gallery."""
        with self.database.reading() as connection:
            fingerprint = self.database.state(connection, self._fingerprint).fingerprint
            rows = records.blobs(connection, schema.sketches, keys, fingerprint)
        return self._checked(rows, "sketch")

    def changes(self, since: State | None) -> Changes:
        """Return what has changed since an earlier answer's state. Since None, every artist has gained works."""
        with self.database.reading() as connection:
            state = self.database.state(connection, self._fingerprint)
            if since is not None:
                check_continues(self.database, since, state)
            revision = since.revision if since else 0
            return Changes(state, gained_since(connection, revision), removed_since(connection, revision))

    def styles(self, artist: str, revision: int) -> dict[int, bytes]:
        """Return the styles of an artist's remaining works that were added by a revision, in the order of their ids."""
        table = schema.works
        theirs = (table.c.artist == schema.canonical(artist)) & (table.c.key <= revision)
        rows: list[sa.Row[Any]] = []
        while True:
            later = table.c.key > (rows[-1].key if rows else 0)
            query = sa.select(table.c.key).where(theirs, later).order_by(table.c.key).limit(_WORKS_A_READ)
            with self.database.reading() as connection:
                fingerprint = self.database.state(connection, self._fingerprint).fingerprint
                keys: list[int] = list(connection.execute(query).scalars())
                rows += records.blobs(connection, schema.styles, keys, fingerprint)
            if len(keys) < _WORKS_A_READ:
                return self._checked(sorted(rows, key=lambda row: row.id), "style")

    def ids(self, keys: Iterable[int]) -> dict[int, str]:
        """Return the ids of those works that are still in the gallery."""
        table = schema.works
        query = sa.select(table.c.key, table.c.id).where(table.c.key.in_([int(key) for key in keys]))
        with self.database.reading() as connection:
            return {row.key: row.id for row in connection.execute(query)}

    def rendition(self, key: int) -> Pixels | None:
        """Return a work's stored overview, or None if the work has been removed."""
        with self.database.reading() as connection:
            rows = records.blobs(connection, schema.renditions, [key])
        return renditions.expand(self._checked(rows, "rendition")[key]) if rows else None

    def works(self) -> Iterator[Work]:
        """Yield every work in the order of their ids, holding no lock in between."""
        table, after = schema.works, ""
        while True:
            with self.database.reading() as connection:
                query = table.select().where(table.c.id > after).order_by(table.c.id).limit(_WORKS_A_READ)
                rows = connection.execute(query).all()
            if not rows:
                return
            yield from map(Work.from_row, rows)
            after = rows[-1].id

    def find(self, work_id: str) -> Work | None:
        """Return the work with an id, if there is one."""
        with self.database.reading() as connection:
            return records.find(connection, schema.canonical(work_id))

    def sample(self, count: int, seed: int) -> list[Work]:
        """Return `count` different works, or all if there are fewer. They are drawn uniformly, in random order."""
        with self.database.reading() as connection:
            revision = self.database.state(connection).revision
        # Every key is a revision. Trying these in random order reaches each work with the same chance.
        untried = np.random.default_rng(seed).permutation(revision) + 1
        drawn: list[Work] = []
        while len(drawn) < count and len(untried):
            keys, untried = untried[:_WORKS_A_READ].tolist(), untried[_WORKS_A_READ:]
            query = schema.works.select().where(schema.works.c.key.in_(keys))
            with self.database.reading() as connection:
                rows = {row.key: row for row in connection.execute(query)}
            drawn += [Work.from_row(rows[key]) for key in keys if key in rows]
        return drawn[:count]

    def remove(self, ids: Iterable[str]) -> int:
        """Erase works and return how many. If any id is unknown, erase none."""
        wanted = dict.fromkeys(map(schema.canonical, ids))
        with self.database.writing() as connection:
            found = {work_id: work.key for work_id in wanted if (work := records.find(connection, work_id))}
            if unknown := [work_id for work_id in wanted if work_id not in found]:
                named = ", ".join(unknown[:_IDS_IN_A_MESSAGE]) + (", ..." if unknown[_IDS_IN_A_MESSAGE:] else "")
                raise GalleryError(
                    f"nothing was removed, because the gallery has no work called {named}: "
                    f"`artunmasked gallery list {self.database.folder}` shows the ids"
                )
            for key in found.values():
                records.delete(connection, key)
        return len(found)

    def _checked(self, rows: list[sa.Row[Any]], part: str) -> dict[int, bytes]:
        for row in rows:
            if not schema.intact(row):
                folder = self.database.folder
                raise GalleryError(f"the {part} of {row.id} is damaged: run `artunmasked gallery check {folder}`")
        return {row.key: row.data for row in rows}
