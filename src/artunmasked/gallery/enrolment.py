"""One work on its way into a gallery: what it must satisfy, and what storing it means."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

import msgspec
import numpy as np
import sqlalchemy as sa

from artunmasked.gallery import records, schema
from artunmasked.gallery.database import Database
from artunmasked.gallery.descriptions import Description
from artunmasked_client import ConflictError, RequestError
from artunmasked_client.works import MAX_METADATA_BYTES, MAX_METADATA_DEPTH, MAX_NAME_BYTES, Stored, Work


class UnnamedError(RequestError):
    """A work lacks an id or an artist."""

    code = "unnamed"


class Picture(msgspec.Struct, frozen=True, kw_only=True):
    """All that a gallery keeps of an image. `width` and `height` are the original's."""

    width: int
    height: int
    rendition: bytes
    vector: list[float]
    sketch: bytes
    style: bytes

    @classmethod
    def of(cls, size: tuple[int, int], rendition: bytes, description: Description) -> "Picture":
        vector, sketch, style = description.vector.tolist(), description.sketch, description.style
        return cls(width=size[0], height=size[1], rendition=rendition, vector=vector, sketch=sketch, style=style)

    @property
    def description(self) -> Description:
        return Description(np.array(self.vector, np.float32), self.sketch, self.style)


@dataclass
class Entry:
    """A work to store. It holds a picture and not the file, so a batch of huge scans stays small."""

    id: str
    artist: str
    metadata: dict[str, Any]
    sha256: str
    replace: bool
    picture: Picture | None = None

    @classmethod
    def of(cls, work_id: str, artist: str, metadata: Mapping[str, Any], data: bytes, *, replace: bool) -> "Entry":
        """Check a work's particulars, or raise `RequestError`."""
        work_id, artist = schema.canonical(work_id), schema.canonical(artist)
        if not work_id.strip() or not artist.strip():
            raise UnnamedError("a work needs both an id and an artist")
        for what, name in (("id", work_id), ("artist", artist)):
            if len(name.encode()) > MAX_NAME_BYTES:
                raise RequestError(f"the {what} is longer than {MAX_NAME_BYTES:,} bytes")
        return cls(work_id, artist, _as_stored(dict(metadata)), hashlib.sha256(data).hexdigest(), replace)

    def plan(self, stored: Work | None) -> Stored:
        """Return what storing would do, given the work that has the id. Raises `ConflictError`."""
        if stored is None:
            return "added"
        if (self.sha256, self.artist) == (stored.sha256, stored.artist):
            # Indexing a folder gives no metadata, and is not meant to erase what a manifest gave.
            return "updated" if self.metadata and self.metadata != stored.metadata else "unchanged"
        if self.replace:
            return "replaced"
        other = "a different image" if self.sha256 != stored.sha256 else f"this image, by {stored.artist},"
        raise ConflictError(f"the gallery has {other} as {self.id}: use another id, or ask for `--replace`")


@dataclass(frozen=True)
class Receipt:
    """A work as it is stored at a revision, and what it took."""

    status: Stored
    work: Work
    revision: int


def foresee(database: Database, fingerprint: str, entry: Entry) -> Stored:
    """Return what storing an entry would do now. It needs a picture if that is `added` or `replaced`."""
    with database.reading() as connection:
        database.state(connection, fingerprint)
        return entry.plan(records.find(connection, entry.id))


def store(database: Database, fingerprint: str, entries: Sequence[Entry]) -> list[Receipt | ConflictError]:
    """Store entries in one commit, and return once it is on disk."""
    receipts: list[Receipt | ConflictError] = []
    with database.writing() as connection:
        if not database.state(connection, fingerprint).encoders:
            connection.execute(schema.state.update().values(encoders=[fingerprint]))
        for entry in entries:
            try:
                status = _write(connection, fingerprint, entry)
            except ConflictError as error:
                receipts.append(error)
            else:
                receipts.append(Receipt(status, records.get(connection, entry.id), records.revision(connection)))
    return receipts


def _write(connection: sa.Connection, fingerprint: str, entry: Entry) -> Stored:
    # Looked up again, under the lock: another writer may have been here since.
    stored, works = records.find(connection, entry.id), schema.works
    status = entry.plan(stored)
    if stored is not None and status == "updated":
        connection.execute(works.update().where(works.c.key == stored.key), {"metadata": entry.metadata})
        records.log_change(connection, stored.key)
    if status in ("updated", "unchanged"):
        return status
    if (picture := entry.picture) is None:
        raise ConflictError(f"another writer changed {entry.id} meanwhile: try it again")
    if stored is not None:
        records.delete(connection, stored.key)

    key = records.log_change(connection)
    row = {
        "key": key,
        "id": entry.id,
        "artist": entry.artist,
        "metadata": entry.metadata,
        "sha256": entry.sha256,
        "width": picture.width,
        "height": picture.height,
        "enrolled": datetime.now(timezone.utc).isoformat(timespec="microseconds"),
        "disabled": stored is not None and stored.disabled,  # a new scan does not settle a dispute
    }
    connection.execute(works.insert(), row)
    connection.execute(schema.renditions.insert(), {"key": key, **schema.sealed(picture.rendition)})
    records.put_description(connection, key, fingerprint, picture.description)
    return status


def _as_stored(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return metadata as it will be read back. What could be stored but not sent again would break every listing."""
    level: list[Any] = [metadata]
    for _ in range(MAX_METADATA_DEPTH):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for values in inside for value in values if isinstance(value, dict | list | tuple)]
    if level:
        raise RequestError(f"the metadata is nested more than {MAX_METADATA_DEPTH} deep")
    try:
        encoded = json.dumps(metadata, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise RequestError(f"JSON cannot hold the metadata: {error}") from error
    if len(encoded) > MAX_METADATA_BYTES:
        raise RequestError(f"the metadata is longer than {MAX_METADATA_BYTES:,} bytes")
    stored: dict[str, Any] = json.loads(encoded)
    return stored
