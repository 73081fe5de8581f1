"""Copy a gallery that may be in use, by replaying its log of changes on another database."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import sqlalchemy as sa

from artunmasked.gallery import schema
from artunmasked.gallery.database import Database, State
from artunmasked.gallery.errors import GalleryError
from artunmasked.gallery.gallery import Gallery
from artunmasked.gallery.schema import changes, works
from artunmasked.locations import Location

_CHANGES_A_COMMIT = 200


def copy(gallery: Gallery, to: Location, *, advance: Callable[[int], None] = lambda _: None) -> None:
    """Make a copy, or bring an earlier one up to date. `advance` is told how many more revisions are done.

    A new copy cannot be opened until it is whole.
    """
    source = gallery.database
    with closing(Database(to, create=True)) as target:
        while True:
            with target.reading() as connection:
                reached = connection.execute(sa.select(schema.state.c.revision)).scalar_one()
            state, log, rows = _read(source, reached)
            whole = len(log) < _CHANGES_A_COMMIT
            revision = state.revision if whole else log[-1]["revision"]
            with target.writing() as connection:
                ours = connection.execute(schema.state.select()).one()
                _check_follows(target, ours, state, reached)
                connection.execute(works.delete().where(works.c.key.in_([change["key"] for change in log])))
                connection.execute(schema.calibrations.delete())
                for table, values in [*rows.items(), (changes, log)]:
                    if values:
                        connection.execute(table.insert(), values)
                unfinished = not whole and (ours.unfinished or reached == 0)
                row = {"revision": revision, "encoders": list(state.encoders), "unfinished": unfinished}
                connection.execute(schema.state.update(), {**row, "source": state.identity})
            advance(revision - reached)
            if whole:
                return


def _read(source: Database, after: int) -> tuple[State, list[dict[str, Any]], dict[sa.Table, list[dict[str, Any]]]]:
    """Return the next changes, all that the works which they touch have now, and the calibrations."""
    with source.reading() as connection:

        def rows(query: sa.Select[Any]) -> list[dict[str, Any]]:
            return [row._asdict() for row in connection.execute(query)]

        log = rows(
            changes.select().where(changes.c.revision > after).order_by(changes.c.revision).limit(_CHANGES_A_COMMIT)
        )
        keys = [change["key"] for change in log]
        tables = (works, schema.renditions, *schema.DESCRIPTORS, schema.clearances)
        theirs = {one: rows(one.select().where(one.c.key.in_(keys))) for one in tables}
        return source.state(connection), log, theirs | {schema.calibrations: rows(schema.calibrations.select())}


def _check_follows(target: Database, ours: sa.Row[Any], source: State, reached: int) -> None:
    if ours.identity == source.identity:
        cause = "it is the same gallery"
    elif ours.revision and ours.source != source.identity:
        cause = "it is another gallery, or a copy that has since been changed"
    elif ours.revision != reached:
        cause = "another copy is writing to it"
    elif ours.revision > source.revision:
        cause = "it is newer than the original"
    elif ours.encoders and not set(source.encoders) <= set(ours.encoders):
        cause = "the original has been rebuilt since this copy was begun"
    else:
        return
    raise GalleryError(f"cannot copy to {target.name}, because {cause}: copy to an empty folder or database")
