"""Describe a gallery's works again, from their renditions.

A gallery keeps each encoder's descriptors side by side, so the old and the new bundle can both use it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import sqlalchemy as sa

from artunmasked.gallery import records, renditions, schema
from artunmasked.gallery.database import Database
from artunmasked.gallery.descriptions import Encoder
from artunmasked.gallery.errors import GalleryError
from artunmasked.gallery.schema import works

if TYPE_CHECKING:
    from artunmasked.gallery.gallery import Gallery

_WORKS_A_COMMIT = 16
_DELETIONS_A_COMMIT = 500


def rebuild(
    gallery: "Gallery", encoder: Encoder, *, drop_others: bool = False, advance: Callable[[int], None] = lambda _: None
) -> None:
    """Open a gallery to an encoder, or mend its descriptors. `advance` is told how many more works are done.

    Sound descriptors are kept, so an interrupted rebuild goes on where it stopped. Meanwhile and afterwards, other
    encoders can use the gallery as before, unless `drop_others` ends that.
    """
    database, after = gallery.database, 0
    while True:
        query = sa.select(works.c.key).where(works.c.key > after).order_by(works.c.key).limit(_WORKS_A_COMMIT)
        with database.writing() as connection:
            keys: list[int] = list(connection.execute(query).scalars())
            # Keys only rise, so works added meanwhile were reached too, and the lock keeps more from coming.
            if not keys:
                _admit(connection, database, encoder.fingerprint, alone=drop_others)
                break
        describe(database, encoder, keys)
        after = keys[-1]
        advance(len(keys))
    if drop_others:
        _drop_unused(database)


def describe(database: Database, encoder: Encoder, keys: list[int]) -> None:
    """Store an encoder's descriptors for those of the works that lack sound ones."""
    for start in range(0, len(keys), _WORKS_A_COMMIT):
        _describe_some(database, encoder, keys[start : start + _WORKS_A_COMMIT])


def undescribed(fingerprint: str | None) -> sa.ColumnElement[bool]:
    """Select the works that an encoder has not described. Its three descriptors are written in one commit."""
    return ~sa.exists().where(schema.vectors.c.key == works.c.key, schema.vectors.c.fingerprint == fingerprint)


def _describe_some(database: Database, encoder: Encoder, keys: list[int]) -> None:
    with database.reading() as connection:
        stored = (records.blobs(connection, table, keys, encoder.fingerprint) for table in schema.DESCRIPTORS)
        wanted = {row.key for rows in stored for row in rows if not schema.intact(row)}
        rows = records.blobs(connection, schema.renditions, wanted)
    if not rows:
        return
    for row in rows:
        if not schema.intact(row):
            raise GalleryError(
                f"cannot describe {row.id}, because its rendition is damaged: remove that work, and any others "
                f"whose renditions `artunmasked gallery check {database.name}` names, and index their files again"
            )
    descriptions = renditions.describe(encoder, [row.data for row in rows])
    with database.writing() as connection:
        remaining = set(connection.execute(sa.select(works.c.key).where(works.c.key.in_(keys))).scalars())
        for row, description in zip(rows, descriptions, strict=True):
            if row.key in remaining:
                records.put_description(connection, row.key, encoder.fingerprint, description)


def _admit(connection: sa.Connection, database: Database, fingerprint: str, *, alone: bool) -> None:
    if connection.execute(sa.select(works.c.key).where(undescribed(fingerprint)).limit(1)).first():
        raise GalleryError(f"another rebuild of {database.name} dropped this one's descriptors: run this one again")
    others = [] if alone else [each for each in database.state(connection).encoders if each != fingerprint]
    connection.execute(schema.state.update().values(encoders=[*others, fingerprint]))
    records.next_revision(connection)


def _drop_unused(database: Database) -> None:
    """Delete the descriptors of encoders that may not read the gallery, those of interrupted rebuilds among them."""
    for table in schema.DESCRIPTORS:
        keys = [0]
        while keys:
            with database.writing() as connection:
                unused = table.c.fingerprint.not_in(database.state(connection).encoders)
                query = sa.select(table.c.key).where(unused, table.c.key > keys[-1]).order_by(table.c.key)
                keys = list(connection.execute(query.limit(_DELETIONS_A_COMMIT)).scalars())
                connection.execute(table.delete().where(unused, table.c.key.in_(keys)))
