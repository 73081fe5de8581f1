"""Describe a gallery's works again, from their renditions."""

from collections.abc import Callable

import sqlalchemy as sa

from artunmasked.gallery import records, renditions, schema
from artunmasked.gallery.database import Database
from artunmasked.gallery.descriptions import Encoder
from artunmasked.gallery.errors import GalleryError
from artunmasked.gallery.gallery import Gallery
from artunmasked.gallery.schema import works

_WORKS_A_COMMIT = 16
_DELETIONS_A_COMMIT = 500


def rebuild(gallery: Gallery, encoder: Encoder, *, advance: Callable[[int], None] = lambda _: None) -> None:
    """Move a gallery to an encoder, or mend its descriptors. `advance` is told how many more works are done.

    New descriptors are written beside those in use, and one last commit switches over. Until then the gallery can
    be searched and changed as before, and is left so if this is interrupted.
    """
    database, after = gallery.database, 0
    while True:
        with database.writing() as connection:
            query = sa.select(works.c.key).where(works.c.key > after).order_by(works.c.key).limit(_WORKS_A_COMMIT)
            keys: list[int] = list(connection.execute(query).scalars())
            # Keys only rise, so works added meanwhile were reached too, and the lock keeps more from coming.
            if not keys:
                _switch(connection, database, encoder.fingerprint)
                break
        _describe(database, encoder, keys)
        after = keys[-1]
        advance(len(keys))
    _drop_unused(database)


def _describe(database: Database, encoder: Encoder, keys: list[int]) -> None:
    with database.reading() as connection:
        rows = records.blobs(connection, schema.renditions, keys)
    for row in rows:
        if not schema.intact(row):
            raise GalleryError(
                f"cannot rebuild, because the rendition of {row.id} is damaged: remove that work, and any others "
                f"whose renditions `artunmasked gallery check {database.folder}` names, and index their files again"
            )
    descriptions = encoder.describe([renditions.expand(row.data) for row in rows]) if rows else []
    with database.writing() as connection:
        remaining = set(connection.execute(sa.select(works.c.key).where(works.c.key.in_(keys))).scalars())
        for row, description in zip(rows, descriptions, strict=True):
            if row.key in remaining:
                records.put_description(connection, row.key, encoder.fingerprint, description)


def _switch(connection: sa.Connection, database: Database, fingerprint: str) -> None:
    for table in schema.DESCRIPTORS:
        described = sa.exists().where(table.c.key == works.c.key, table.c.fingerprint == fingerprint)
        if connection.execute(sa.select(works.c.key).where(~described).limit(1)).first():
            raise GalleryError(f"another rebuild of {database.folder} finished during this one: run this one again")
    connection.execute(schema.state.update().values(fingerprint=fingerprint))
    records.next_revision(connection)


def _drop_unused(database: Database) -> None:
    """Delete other encoders' descriptors, those of interrupted rebuilds among them."""
    for table in schema.DESCRIPTORS:
        keys = [0]
        while keys:
            with database.writing() as connection:
                unused = table.c.fingerprint != database.state(connection).fingerprint
                query = sa.select(table.c.key).where(unused, table.c.key > keys[-1]).order_by(table.c.key)
                keys = list(connection.execute(query.limit(_DELETIONS_A_COMMIT)).scalars())
                connection.execute(table.delete().where(unused, table.c.key.in_(keys)))
