"""Add works to a gallery."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timezone
from itertools import islice
from typing import Any, Literal

import sqlalchemy as sa

from artunmasked.gallery import records, renditions, schema
from artunmasked.gallery.descriptions import Description, Encoder
from artunmasked.gallery.gallery import Gallery
from artunmasked.gallery.records import Work
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked_client import Failure, ImageError, Upload
from artunmasked_client.uploads import Image, as_upload

Status = Literal["added", "replaced", "updated", "unchanged", "failed"]

_WORKS_A_COMMIT = 8


@dataclass(frozen=True)
class NewWork:
    """A work to index: an image's bytes or path, and metadata that JSON can hold."""

    id: str
    artist: str
    image: Image | Upload
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """What became of a work. `updated` means that only its metadata changed."""

    id: str
    artist: str
    status: Status
    error: Failure | None = None


@dataclass
class _Pending:
    """A work on its way in. It keeps the rendition and not the file, so a batch of huge scans stays small."""

    id: str
    artist: str
    metadata: dict[str, Any]
    sha256: str = ""
    size: tuple[int, int] = (0, 0)
    rendition: bytes = b""
    description: Description | None = None
    outcome: Outcome | None = None

    def ended(self, status: Status, error: Failure | None = None) -> Outcome:
        return Outcome(self.id, self.artist, status, error)

    def failed(self, code: str, message: str) -> Outcome:
        return self.ended("failed", Failure(code=code, message=message))

    def is_same_as(self, stored: Work) -> bool:
        return (self.sha256, self.artist) == (stored.sha256, stored.artist)

    def updates(self, stored: Work) -> bool:
        # Indexing a folder gives no metadata, and is not meant to erase what a manifest gave.
        return bool(self.metadata) and self.metadata != stored.metadata

    def conflict(self, stored: Work) -> Outcome:
        other = "a different image" if self.sha256 != stored.sha256 else f"this image, by {stored.artist},"
        return self.failed("conflict", f"the gallery has {other} as {self.id}: use another id, or --replace")


def index_works(
    gallery: Gallery, encoder: Encoder, works: Iterable[NewWork], *, replace: bool = False
) -> Iterator[Outcome]:
    """Index works a few at a time, and yield their outcomes in order, each only once it is safe on disk.

    A work that cannot be indexed yields a `failed` outcome. A gallery that cannot be written raises `GalleryError`.
    """
    run, remaining = _Run(gallery, encoder, replace), iter(works)
    while batch := [run.prepare(work) for work in islice(remaining, _WORKS_A_COMMIT)]:
        run.describe(batch)
        yield from run.store(batch)


class _Run:
    def __init__(self, gallery: Gallery, encoder: Encoder, replace: bool) -> None:
        self._database = gallery.database
        self._encoder = encoder
        self._replace = replace
        self._claims: dict[str, int] = {}

    def prepare(self, work: NewWork) -> _Pending:
        pending = _Pending(schema.canonical(work.id), schema.canonical(work.artist), dict(work.metadata))
        try:
            pending.outcome = self._read(pending, work.image)
        except ImageError as error:
            pending.outcome = pending.failed(error.code, error.message)
        return pending

    def _read(self, pending: _Pending, image: Image | Upload) -> Outcome | None:
        """Make the rendition if it is needed. Return the outcome if there is nothing to write."""
        if not pending.id.strip() or not pending.artist.strip():
            return pending.failed("unnamed", "a work needs both an id and an artist")
        data = as_upload(image).read()
        pending.sha256 = hashlib.sha256(data).hexdigest()

        # Otherwise `replace` would let two inputs with one id overwrite each other.
        claim = hash((pending.sha256, pending.artist))
        if self._claims.setdefault(pending.id, claim) != claim:
            advice = "index the folder that holds both, or give ids in a manifest"
            return pending.failed("conflict", f"an earlier work in this run also has the id {pending.id}: {advice}")

        with self._database.reading() as connection:
            self._database.state(connection, self._encoder.fingerprint)
            stored = records.find(connection, pending.id)
        if stored is not None and pending.is_same_as(stored):
            return None if pending.updates(stored) else pending.ended("unchanged")
        if stored is not None and not self._replace:
            return pending.conflict(stored)

        decoded = decode(data)
        overview = views.overview(decoded.pixels)
        if views.is_blank(overview):
            return pending.failed("blank", "the image is blank, so nothing could ever match it")
        pending.size, pending.rendition = (decoded.width, decoded.height), renditions.compress(overview)
        return None

    def describe(self, batch: list[_Pending]) -> None:
        # The rendition is described, not the original, so that a rebuild gives the same descriptors.
        if new := [pending for pending in batch if pending.rendition]:
            descriptions = self._encoder.describe([renditions.expand(pending.rendition) for pending in new])
            for pending, description in zip(new, descriptions, strict=True):
                pending.description = description

    def store(self, batch: list[_Pending]) -> list[Outcome]:
        if all(pending.outcome for pending in batch):
            return [pending.outcome for pending in batch if pending.outcome]
        with self._database.writing() as connection:
            if self._database.state(connection, self._encoder.fingerprint).fingerprint is None:
                connection.execute(schema.state.update().values(fingerprint=self._encoder.fingerprint))
            return [pending.outcome or self._write(connection, pending) for pending in batch]

    def _write(self, connection: sa.Connection, pending: _Pending) -> Outcome:
        # Looked up again, under the lock: another writer may have been here since.
        stored, works = records.find(connection, pending.id), schema.works
        if stored is not None and pending.is_same_as(stored):
            if not pending.updates(stored):
                return pending.ended("unchanged")
            connection.execute(works.update().where(works.c.key == stored.key), {"metadata": pending.metadata})
            records.log_change(connection, stored.key)
            return pending.ended("updated")
        if pending.description is None:
            return pending.failed("conflict", f"another writer changed {pending.id} meanwhile: index it again")
        if stored is not None:
            if not self._replace:
                return pending.conflict(stored)
            records.delete(connection, stored.key)

        key = records.log_change(connection)
        row = {
            "key": key,
            "id": pending.id,
            "artist": pending.artist,
            "metadata": pending.metadata,
            "sha256": pending.sha256,
            "width": pending.size[0],
            "height": pending.size[1],
            "enrolled": datetime.now(timezone.utc).isoformat(timespec="microseconds"),
        }
        connection.execute(works.insert(), row)
        connection.execute(schema.renditions.insert(), {"key": key, **schema.sealed(pending.rendition)})
        records.put_description(connection, key, self._encoder.fingerprint, pending.description)
        return pending.ended("added" if stored is None else "replaced")
