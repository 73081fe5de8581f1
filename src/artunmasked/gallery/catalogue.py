"""The part of a gallery that searches read, held in memory and kept up with the log of changes."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import sqlalchemy as sa

from artunmasked.arrays import Floats
from artunmasked.devices import Device
from artunmasked.gallery import schema
from artunmasked.gallery.changes import check_continues, removed_since
from artunmasked.gallery.database import Database, State
from artunmasked.gallery.entries import NO_ENTRIES, Entries
from artunmasked.gallery.errors import GalleryError
from artunmasked.gallery.schema import vectors, works
from artunmasked.gallery.vectors import VectorIndex

if TYPE_CHECKING:
    from artunmasked.gallery.gpu_vectors import GpuIndex

_WORKS_A_READ = 4200
_SPARE = 8  # more works than were asked for are read, since compressed vectors can put near ties in the wrong order


@dataclass(frozen=True)
class Candidate:
    """A work that resembles an upload. It may be the uploader's `own`, or by an artist who has `licensed` them."""

    key: int
    work: str
    artist: str
    sha256: str
    similarity: float
    own: bool
    licensed: bool
    enrolled: datetime

    @property
    def allowed(self) -> bool:
        """Whether the uploader may use it. Such works are ranked apart, so that they crowd out no other."""
        return self.own or self.licensed


@dataclass(frozen=True)
class _Snapshot:
    """The gallery's works at `state`, as far as the key `last`."""

    state: State
    last: int
    index: "VectorIndex | GpuIndex"

    @property
    def complete(self) -> bool:
        return self.last == self.state.revision  # a key is the revision that added its work


class Catalogue:
    """Every enabled work's vector; names stay in the database. Nothing is loaded until it is first needed.

    `describe` is given the keys of works that have no vector for this encoder, and stores them or raises.
    """

    def __init__(
        self,
        database: Database,
        fingerprint: str | None,
        exact_up_to: int,
        device: Device,
        describe: Callable[[list[int]], None],
    ) -> None:
        self._describe = describe
        self._database = database
        self._fingerprint = fingerprint
        self._empty: VectorIndex | GpuIndex = VectorIndex(exact_up_to)
        if device == "cuda":
            from artunmasked.gallery import gpu_vectors

            self._empty = gpu_vectors.GpuIndex()
        self._updating = threading.Lock()
        self._snapshot: _Snapshot | None = None

    def clear(self) -> None:
        """Forget all that was loaded."""
        with self._updating:
            self._snapshot = None

    def refresh(self) -> int:
        """Apply the changes that have not been seen, and return the revision."""
        with self._database.reading() as connection:
            state = self._database.state(connection, self._fingerprint)
        return state.revision if self._loaded().state == state else self._update().state.revision

    def count(self) -> int:
        return self._loaded().index.size

    def search(
        self, vector: Floats, k: int, uploader: str | None, licensed: Sequence[str], among: Sequence[str] | None
    ) -> list[Candidate]:
        if k <= 0:
            return []
        vector, artist = np.asarray(vector, np.float32), schema.canonical(uploader) if uploader else None
        licensors = set(map(schema.canonical, licensed)) - {artist}
        apart = [hash(name) for name in (artist, *licensors) if name]
        groups = None if among is None else [hash(schema.canonical(name)) for name in among]
        rows = self._nearest_rows(vector, k + _SPARE, apart or None, groups)
        found = [
            Candidate(
                row.key,
                row.id,
                row.artist,
                row.sha256,
                float(stored @ vector),
                own=row.artist == artist,
                licensed=row.artist in licensors,
                enrolled=datetime.fromisoformat(row.enrolled),
            )
            for row, stored in zip(rows, self._vectors(rows), strict=True)
        ]
        found.sort(key=_rank)
        others, allowed = ([each for each in found if each.allowed == side][:k] for side in (False, True))
        return sorted(others + allowed, key=_rank)

    def _nearest_rows(
        self, vector: Floats, count: int, apart: list[int] | None, groups: list[int] | None
    ) -> Sequence[sa.Row[Any]]:
        snapshot = self._loaded()
        while True:
            keys = snapshot.index.nearest(vector, count, apart=apart, among=groups)
            with self._database.reading() as connection:
                state = self._database.state(connection, self._fingerprint)
                named = _described(state, works.c.sha256, works.c.enrolled)
                rows = connection.execute(named.where(works.c.key.in_(keys))).all()
            seen = snapshot.state
            comparable = (state.identity, state.fingerprint) == (seen.identity, seen.fingerprint)
            if state == seen or (comparable and len(rows) == len(keys)):
                return rows
            snapshot = self._update()  # what was removed since the last refresh may have hidden other works

    def _loaded(self) -> _Snapshot:
        snapshot = self._snapshot
        return snapshot if snapshot is not None and snapshot.complete else self._update()

    def _update(self) -> _Snapshot:
        with self._updating:
            while True:
                if (advanced := self._advance(self._snapshot)) is not None:
                    self._snapshot = advanced
                    if advanced.complete:
                        return advanced

    def _advance(self, old: _Snapshot | None) -> _Snapshot | None:
        """Take in every removal and the next additions, or return None if those first had to be described.

        The transaction is short, since writers wait for it.
        """
        with self._database.reading() as connection:
            state = self._database.state(connection, self._fingerprint)
            if old is not None:
                check_continues(self._database, old.state, state)
            if old is None or state.fingerprint != old.state.fingerprint:
                old = _Snapshot(state, 0, self._empty)
            removed = removed_since(connection, old.state.revision)
            query = _described(state).where(works.c.key > old.last).order_by(works.c.key).limit(_WORKS_A_READ)
            rows = connection.execute(query).all()
        if missing := [row.key for row in rows if row[-1] is None]:
            self._describe(missing)
            return None
        last = rows[-1].key if len(rows) == _WORKS_A_READ else state.revision
        return _Snapshot(state, last, old.index.without(removed).extended(self._entries(rows)))

    def _entries(self, rows: Sequence[sa.Row[Any]]) -> Entries:
        if not rows:
            return NO_ENTRIES
        # An artist's 64-bit hash stands for the name, of which there may be as many as there are works.
        keys, _, artists, *_ = zip(*rows, strict=True)
        return Entries(np.array(keys, np.int64), np.fromiter(map(hash, artists), np.int64), self._vectors(rows))

    def _vectors(self, rows: Sequence[sa.Row[Any]]) -> Floats:
        for row in rows:
            # Leaving the work out would pass its copies as originals.
            if not schema.intact(row):
                name = self._database.name
                raise GalleryError(f"the vector of {row.id} is damaged: run `artunmasked gallery rebuild {name}`")
        values = np.frombuffer(b"".join([row[-1] for row in rows]), schema.VECTOR_TYPE)
        return values.reshape(len(rows), -1) if rows else values


def _rank(candidate: Candidate) -> tuple[float, int]:
    return -candidate.similarity, candidate.key


def _described(state: State, *more: sa.Column[Any]) -> sa.Select[Any]:
    """Select the enabled works with their vectors, even if those are missing."""
    belongs = (vectors.c.key == works.c.key) & (vectors.c.fingerprint == state.fingerprint)
    columns = works.c.key, works.c.id, works.c.artist, *more, vectors.c.crc32, vectors.c.data
    return sa.select(*columns).select_from(works.outerjoin(vectors, belongs)).where(~works.c.disabled)
