"""Read and write one work's rows, inside the caller's transaction."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from artunmasked.gallery import schema
from artunmasked.gallery.descriptions import Description
from artunmasked.gallery.errors import UnknownWorkError
from artunmasked.gallery.schema import changes, state, works
from artunmasked_client import Work


def as_work(row: sa.Row[Any]) -> Work:
    return Work(**{**row._asdict(), "enrolled": datetime.fromisoformat(row.enrolled)})


def find(connection: sa.Connection, work_id: str) -> Work | None:
    """Return the work with a canonical id."""
    row = connection.execute(works.select().where(works.c.id == work_id)).first()
    return None if row is None else as_work(row)


def get(connection: sa.Connection, work_id: str) -> Work:
    """Like `find`, for a work that has to be there."""
    if (work := find(connection, work_id)) is None:
        raise UnknownWorkError(f"the gallery has no work called {work_id}")
    return work


def blobs(
    connection: sa.Connection, table: sa.Table, keys: Iterable[int], fingerprint: str | None = None
) -> list[sa.Row[Any]]:
    """Return (key, id, crc32, data) for each of the works that exists, even if its blob does not."""
    belongs = table.c.key == works.c.key
    if "fingerprint" in table.c:
        belongs &= table.c.fingerprint == fingerprint
    query = sa.select(works.c.key, works.c.id, table.c.crc32, table.c.data).select_from(works.outerjoin(table, belongs))
    return list(connection.execute(query.where(works.c.key.in_([int(key) for key in keys])).order_by(works.c.key)))


def revision(connection: sa.Connection) -> int:
    return int(connection.execute(sa.select(state.c.revision)).scalar_one())


def next_revision(connection: sa.Connection) -> int:
    """Raise the gallery's revision, and return it. If the gallery was a copy, it now goes its own way."""
    connection.execute(state.update().values(revision=state.c.revision + 1, source=None))
    return revision(connection)


def log_change(connection: sa.Connection, key: int | None = None) -> int:
    """Tell readers that a work has changed, and return its key. Without a key the work is new, and gets one."""
    revision = next_revision(connection)
    key = revision if key is None else key
    connection.execute(changes.insert(), {"revision": revision, "key": key})
    return key


def delete(connection: sa.Connection, key: int) -> None:
    """Delete a work, and with it its rendition, descriptors and clearances."""
    connection.execute(works.delete().where(works.c.key == key))
    log_change(connection, key)


def put_description(connection: sa.Connection, key: int, fingerprint: str, description: Description) -> None:
    """Store one encoder's description of a work, in place of any that it gave before."""
    vector = description.vector.astype(schema.VECTOR_TYPE).tobytes()
    for table, data in zip(schema.DESCRIPTORS, (vector, description.sketch, description.style), strict=True):
        connection.execute(table.delete().where(table.c.key == key, table.c.fingerprint == fingerprint))
        connection.execute(table.insert(), {"key": key, "fingerprint": fingerprint, **schema.sealed(data)})
