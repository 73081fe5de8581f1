"""A gallery: the reference works that uploads are matched against."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from artunmasked.arrays import Floats, Pixels
from artunmasked.devices import Device
from artunmasked.gallery import rebuilding, records, renditions, schema
from artunmasked.gallery.catalogue import Candidate, Catalogue
from artunmasked.gallery.changes import Changes, check_continues, gained_since, removed_since
from artunmasked.gallery.clearances import Clearances, forget_uploader
from artunmasked.gallery.database import Database, State
from artunmasked.gallery.descriptions import Encoder
from artunmasked.gallery.errors import BehindError, GalleryError, UnknownWorkError
from artunmasked.gallery.vectors import EXACT_UP_TO
from artunmasked.locations import Location
from artunmasked_client import Page, Work

_WORKS_A_READ = 1000
_REMOVALS_A_COMMIT = 200
_IDS_IN_A_MESSAGE = 10


class Gallery:
    """An opened gallery. Threads may share it, and other processes may change it meanwhile."""

    def __init__(self, database: Database, fingerprint: str | None, exact_up_to: int, device: Device) -> None:
        self.database = database
        self.device = device
        self._fingerprint = fingerprint
        self.clearances = Clearances(database)
        self._encoder: Encoder | None = None
        self._catalogue = Catalogue(database, fingerprint, exact_up_to, device, self._describe)

    @classmethod
    def open(
        cls,
        location: Location,
        *,
        fingerprint: str | None = None,
        create: bool = False,
        exact_up_to: int = EXACT_UP_TO,
        device: Device = "cpu",
    ) -> "Gallery":
        """Open a folder or a PostgreSQL URL. Given a `fingerprint`, refuse a gallery that is not for that encoder.

        With more works than `exact_up_to`, searches on the CPU are approximate. `device` is where the gallery is
        searched, and where its works and artists are compared with uploads.
        """
        database = Database(location, create=create)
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

    def describe_with(self, encoder: Encoder) -> None:
        """Let this encoder describe the works that another has enrolled, when a search first meets them."""
        self._encoder = encoder

    def behind(self) -> int:
        """Return the number of works that other encoders have enrolled, and this one has yet to describe."""
        with self.database.reading() as connection:
            state = self.database.state(connection, self._fingerprint)
            query = sa.select(sa.func.count()).where(
                rebuilding.undescribed(state.fingerprint), ~schema.works.c.disabled
            )
            return int(connection.execute(query).scalar_one()) if len(state.encoders) > 1 else 0

    def revision(self) -> int:
        """Return the revision, without loading anything."""
        with self.database.reading() as connection:
            return records.revision(connection)

    def count(self) -> int:
        """Return the number of works, disabled ones included."""
        with self.database.reading() as connection:
            return int(connection.execute(sa.select(sa.func.count()).select_from(schema.works)).scalar_one())

    def refresh(self) -> int:
        """Let searches see every change made so far, and return the revision, which rises with each change."""
        return self._catalogue.refresh()

    def searchable(self) -> int:
        """Return the number of works as of the last refresh, without reading the database."""
        return self._catalogue.count()

    def search(
        self,
        vector: Floats,
        k: int,
        *,
        uploader: str | None = None,
        licensed: Sequence[str] = (),
        among: Sequence[str] | None = None,
    ) -> list[Candidate]:
        """Return the k works nearest to a unit vector, best first, and k more by the uploader and `licensed` artists.

        Given `among`, only those artists' works are searched.
        """
        return self._catalogue.search(vector, k, uploader, licensed, among)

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
        """Return the styles of an artist's enabled works that were added by a revision, in the order of their ids."""
        table = schema.works
        theirs = (table.c.artist == schema.canonical(artist)) & (table.c.key <= revision) & ~table.c.disabled
        rows: list[sa.Row[Any]] = []
        while True:
            later = table.c.key > (rows[-1].key if rows else 0)
            query = sa.select(table.c.key).where(theirs, later).order_by(table.c.key).limit(_WORKS_A_READ)
            with self.database.reading() as connection:
                fingerprint = self.database.state(connection, self._fingerprint).fingerprint
                keys: list[int] = list(connection.execute(query).scalars())
                read = records.blobs(connection, schema.styles, keys, fingerprint)
            if missing := [row.key for row in read if row.data is None]:
                self._describe(missing)
                continue
            rows += read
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

    def page(self, *, artist: str | None = None, after: str = "", limit: int = _WORKS_A_READ) -> Page:
        """Return the works whose ids come next after `after`, of one artist or of all."""
        table = schema.works
        query = table.select().where(table.c.id > schema.canonical(after)).order_by(table.c.id).limit(limit + 1)
        if artist is not None:
            query = query.where(table.c.artist == schema.canonical(artist))
        with self.database.reading() as connection:
            found = list(map(records.as_work, connection.execute(query)))
        return Page(works=found[:limit], next=found[limit - 1].id if found[limit:] else None)

    def works(self, artist: str | None = None) -> Iterator[Work]:
        """Yield every work in the order of their ids, holding no lock in between."""
        return Page.follow(lambda after: self.page(artist=artist, after=after))

    def get(self, work_id: str) -> Work:
        """Return the work with an id, or raise `NotFoundError`."""
        with self.database.reading() as connection:
            return records.get(connection, schema.canonical(work_id))

    def find(self, work_id: str) -> Work | None:
        """Return the work with an id, if there is one."""
        with self.database.reading() as connection:
            return records.find(connection, schema.canonical(work_id))

    def sample(self, count: int, seed: int) -> list[Work]:
        """Return `count` enabled works, or all if there are fewer. They are drawn uniformly, in random order."""
        with self.database.reading() as connection:
            revision = self.database.state(connection).revision
        # Every key is a revision. Trying these in random order reaches each work with the same chance.
        untried = np.random.default_rng(seed).permutation(revision) + 1
        drawn: list[Work] = []
        while len(drawn) < count and len(untried):
            keys, untried = untried[:_WORKS_A_READ].tolist(), untried[_WORKS_A_READ:]
            query = schema.works.select().where(schema.works.c.key.in_(keys), ~schema.works.c.disabled)
            with self.database.reading() as connection:
                rows = {row.key: row for row in connection.execute(query)}
            drawn += [records.as_work(rows[key]) for key in keys if key in rows]
        return drawn[:count]

    def set_disabled(self, work_id: str, disabled: bool) -> Work:
        """Take a work out of matching and attribution, or put it back. All that is stored of it stays."""
        table, work_id = schema.works, schema.canonical(work_id)
        with self.database.writing() as connection:
            work = records.get(connection, work_id)
            if work.disabled != disabled:
                records.log_change(connection, work.key)
                # Readers look for new works among new keys.
                key = work.key if disabled else records.log_change(connection)
                connection.execute(table.update().where(table.c.key == work.key).values(key=key, disabled=disabled))
            return records.get(connection, work_id)

    def remove(self, ids: Iterable[str]) -> int:
        """Erase works and return how many. If any id is unknown, erase none."""
        wanted = dict.fromkeys(map(schema.canonical, [ids] if isinstance(ids, str) else ids))
        with self.database.writing() as connection:
            found = {work_id: work.key for work_id in wanted if (work := records.find(connection, work_id))}
            if unknown := [work_id for work_id in wanted if work_id not in found]:
                named = ", ".join(unknown[:_IDS_IN_A_MESSAGE]) + (", ..." if unknown[_IDS_IN_A_MESSAGE:] else "")
                raise UnknownWorkError(
                    f"nothing was removed, because the gallery has no work called {named}: "
                    "`artunmasked gallery list` shows the ids"
                )
            for key in found.values():
                records.delete(connection, key)
        return len(found)

    def remove_artist(self, artist: str) -> int:
        """Erase an artist's works, and the clearances that name them. Return how many works, or raise if neither."""
        artist, removed = schema.canonical(artist), 0
        query = sa.select(schema.works.c.key).where(schema.works.c.artist == artist).limit(_REMOVALS_A_COMMIT)
        while True:
            with self.database.writing() as connection:
                keys: list[int] = list(connection.execute(query).scalars())
                for key in keys:
                    records.delete(connection, key)
                removed += len(keys)
                if len(keys) < _REMOVALS_A_COMMIT:
                    if not (artist and forget_uploader(connection, artist)) and not removed:
                        raise UnknownWorkError(f"the gallery has no work by {artist}")
                    return removed

    def _describe(self, keys: list[int]) -> None:
        with self.database.reading() as connection:
            fingerprint = self.database.state(connection, self._fingerprint).fingerprint
        if self._encoder is None or self._encoder.fingerprint != fingerprint:
            raise BehindError(
                f"the encoder {fingerprint} has not described every work: "
                f"run `artunmasked gallery rebuild {self.database.name}` with its bundle"
            )
        rebuilding.describe(self.database, self._encoder, keys)

    def _checked(self, rows: list[sa.Row[Any]], part: str) -> dict[int, bytes]:
        for row in rows:
            if not schema.intact(row):
                name = self.database.name
                raise GalleryError(f"the {part} of {row.id} is damaged: run `artunmasked gallery check {name}`")
        return {row.key: row.data for row in rows}
