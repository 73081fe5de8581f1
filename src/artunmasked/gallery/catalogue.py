"""The part of a gallery that searches read, held in memory and kept up with the log of changes."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from artunmasked.arrays import Floats
from artunmasked.gallery import schema
from artunmasked.gallery.database import Database, State
from artunmasked.gallery.errors import GalleryError
from artunmasked.gallery.schema import changes, vectors, works
from artunmasked.gallery.vectors import ExactIndex

_CHANGES_A_READ = 2000


@dataclass(frozen=True)
class Candidate:
    """A work that resembles an upload. `own` says that it is the uploader's."""

    key: int
    work: str
    artist: str
    sha256: str
    similarity: float
    own: bool


class _Entry(NamedTuple):
    work: str
    artist: str
    sha256: str


class Catalogue:
    """Every work's vector and name. Nothing is loaded until it is first needed."""

    def __init__(self, database: Database, fingerprint: str | None) -> None:
        self._database = database
        self._fingerprint = fingerprint
        self._lock = threading.RLock()
        self.clear()

    def clear(self) -> None:
        """Forget all that was loaded."""
        with self._lock:
            self._seen: State | None = None
            self._revision = 0
            self._index = ExactIndex()
            self._entries: dict[int, _Entry] = {}
            self._by_artist: defaultdict[str, set[int]] = defaultdict(set)

    def refresh(self) -> int:
        """Apply the changes that have not been seen, and return the revision."""
        with self._lock:
            while True:
                with self._database.reading() as connection:
                    state = self._database.state(connection, self._fingerprint)
                    self._check_continuity(state)
                    rows = [] if state.revision == self._revision else self._read_changes(connection, state)
                self._seen = state
                for row in rows:
                    self._apply(row)
                if len(rows) < _CHANGES_A_READ:
                    self._revision = state.revision
                    return state.revision

    def count(self) -> int:
        with self._lock:
            if self._seen is None or self._revision < self._seen.revision:
                self.refresh()
            return len(self._entries)

    def search(self, vector: Floats, k: int, uploader: str | None) -> list[Candidate]:
        with self._lock:
            if self._seen is None or self._revision < self._seen.revision:
                self.refresh()
            own = self._by_artist.get(schema.canonical(uploader), set()) if uploader else set()
            found = self._index.nearest(vector, k, apart=own)
            return [Candidate(key, *self._entries[key], cosine, key in own) for key, cosine in found]

    def _check_continuity(self, state: State) -> None:
        if self._seen is None:
            return
        # Callers cache by key, and another gallery's keys mean other works.
        if state.identity != self._seen.identity or state.revision < self._seen.revision:
            raise GalleryError(f"the gallery {self._database.folder} was replaced while in use: restart to load it")
        if state.fingerprint != self._seen.fingerprint:
            self.clear()

    def _read_changes(self, connection: sa.Connection, state: State) -> list[sa.Row[Any]]:
        """Return the next changes, each with its work as it is now: no id if it has been removed."""
        described = (vectors.c.key == works.c.key) & (vectors.c.fingerprint == state.fingerprint)
        query = (
            sa.select(changes, works.c.id, works.c.artist, works.c.sha256, vectors.c.crc32, vectors.c.data)
            .select_from(changes.outerjoin(works, works.c.key == changes.c.key).outerjoin(vectors, described))
            .where(changes.c.revision > self._revision)
            .order_by(changes.c.revision)
            .limit(_CHANGES_A_READ)
        )
        return list(connection.execute(query))

    def _apply(self, row: sa.Row[Any]) -> None:
        if (old := self._entries.pop(row.key, None)) is not None:
            self._index.remove(row.key)
            self._by_artist[old.artist].remove(row.key)
        if row.id is not None:
            # Leaving the work out would pass its copies as originals.
            if not schema.intact(row):
                folder = self._database.folder
                raise GalleryError(f"the vector of {row.id} is damaged: run `artunmasked gallery rebuild {folder}`")
            self._index.add(row.key, np.frombuffer(row.data, schema.VECTOR_TYPE))
            self._entries[row.key] = _Entry(row.id, row.artist, row.sha256)
            self._by_artist[row.artist].add(row.key)
        self._revision = row.revision
