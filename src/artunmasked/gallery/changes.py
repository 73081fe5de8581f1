"""What has happened to a gallery since a reader last looked."""

from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from artunmasked.gallery.database import Database, State
from artunmasked.gallery.entries import Ints
from artunmasked.gallery.errors import GalleryError
from artunmasked.gallery.schema import changes, works


@dataclass(frozen=True)
class Changes:
    """The artists who have gained works, and the keys of the works that were removed or disabled, as of `state`."""

    state: State
    gained: set[str]
    removed: Ints


def check_continues(database: Database, before: State, now: State) -> None:
    """Refuse a gallery that is not the one seen before: readers cache by key, and its keys mean other works."""
    if now.identity != before.identity or now.revision < before.revision:
        raise GalleryError(f"the gallery {database.name} was replaced while in use: restart to load it")


def gained_since(connection: sa.Connection, revision: int) -> set[str]:
    # Not DISTINCT, which would have SQLite read the whole index of artists to find a few new works.
    return set(connection.execute(sa.select(works.c.artist).where(works.c.key > revision)).scalars())


def removed_since(connection: sa.Connection, revision: int) -> Ints:
    gone = ~sa.exists().where(works.c.key == changes.c.key, ~works.c.disabled)
    query = sa.select(changes.c.key).where(changes.c.revision > revision, changes.c.key <= revision, gone)
    return np.fromiter(connection.execute(query).scalars(), np.int64)
