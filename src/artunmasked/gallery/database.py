"""Transactions on a gallery's database, whichever kind it is."""

import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import sqlalchemy as sa

from artunmasked.gallery import schema
from artunmasked.gallery.errors import GalleryError
from artunmasked.gallery.on_sqlite import Sqlite
from artunmasked.locations import Location, is_url, shown


class Dialect(Protocol):
    """What differs between kinds of database."""

    engine: sa.Engine
    namespace: str | None
    begin_reading: str
    begin_writing: str

    def find(self, create: bool) -> bool:
        """Return whether there is a database to connect to, having made room for one if asked."""

    def create(self, connection: sa.Connection, tables: sa.MetaData) -> None: ...

    def explain(self, failure: str, cause: BaseException) -> GalleryError: ...

    def faults(self, connection: sa.Connection) -> list[str]: ...

    def compaction(self, tables: sa.MetaData) -> str:
        """Return the statement that writes the tables afresh."""


@dataclass(frozen=True)
class State:
    """The gallery's own row. `encoders` are all that may read it, and `fingerprint` is the one that is reading."""

    identity: str
    fingerprint: str | None
    revision: int
    encoders: tuple[str, ...]


class Database:
    """A gallery's database. Threads may share it. `name` is its location, without any password."""

    def __init__(self, location: Location, *, create: bool) -> None:
        self.name = shown(location)
        self._dialect = _dialect(location)
        if not self._dialect.find(create):
            raise self._missing()
        try:
            if create:
                self._create()
            self._check_format()
        except GalleryError:
            self.close()
            raise

    def reading(self) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction that sees one revision."""
        return self._transaction(self._dialect.begin_reading, "read")

    def writing(self) -> AbstractContextManager[sa.Connection]:
        """Begin the only writing transaction. Once the block has ended, its changes are on disk."""
        return self._transaction(self._dialect.begin_writing, "write to")

    def state(self, connection: sa.Connection, fingerprint: str | None = None) -> State:
        """Return the state for an encoder, by default the newest. Refuse one that the gallery was not built for."""
        row = connection.execute(schema.state.select()).one()
        if row.unfinished:
            raise GalleryError(f"the gallery {self.name} is only partly copied: run `artunmasked gallery copy` again")
        if not row.encoders:
            return State(row.identity, None, row.revision, ())
        if fingerprint is not None and fingerprint not in row.encoders:
            raise GalleryError(
                f"the gallery {self.name} is for the encoder {' or '.join(row.encoders)}, and this bundle's is "
                f"{fingerprint}: use the gallery's bundle, or run `artunmasked gallery rebuild {self.name}`"
            )
        return State(row.identity, fingerprint or row.encoders[-1], row.revision, tuple(row.encoders))

    def faults(self) -> list[str]:
        """Return what is wrong with the database's own structure."""
        with self.reading() as connection:
            return self._dialect.faults(connection)

    def compact(self) -> None:
        """Write the tables afresh, without the space or the bytes of removed works. Everyone else waits meanwhile."""
        with self._explained("compact"), self._dialect.engine.connect() as connection:
            statement = self._dialect.compaction(schema.tables)
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(statement)

    def close(self) -> None:
        self._dialect.engine.dispose()

    @contextmanager
    def _transaction(self, begin: str, action: str) -> Iterator[sa.Connection]:
        with self._explained(action), self._dialect.engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DatabaseError, sa.exc.NoResultFound, sa.exc.TimeoutError) as error:
            cause = getattr(error, "orig", error)
            raise self._dialect.explain(f"cannot {action} the gallery {self.name}", cause) from error

    def _missing(self) -> GalleryError:
        return GalleryError(f"there is no gallery at {self.name}: make one with `artunmasked index GALLERY PATH...`")

    def _table_names(self, connection: sa.Connection) -> list[str]:
        return sa.inspect(connection).get_table_names(self._dialect.namespace)

    def _create(self) -> None:
        # Looking and creating under one lock lets two first writers race.
        with self.writing() as connection:
            if not self._table_names(connection):
                self._dialect.create(connection, schema.tables)
                row = {"format_version": schema.FORMAT_VERSION, "identity": uuid.uuid4().hex}
                connection.execute(schema.state.insert(), {**row, "encoders": [], "revision": 0, "unfinished": False})

    def _check_format(self) -> None:
        with self.reading() as connection:
            names = self._table_names(connection)
            if not names:
                raise self._missing()
            if schema.state.name not in names:
                raise GalleryError(f"{self.name} is not a gallery: its database is another program's")
            version = connection.execute(sa.select(schema.state.c.format_version)).scalar_one()
        if version > schema.FORMAT_VERSION:
            raise GalleryError(
                f"the gallery {self.name} has format {version}, and this release reads up to "
                f"{schema.FORMAT_VERSION}: upgrade ArtUnmasked"
            )


def _dialect(location: Location) -> Dialect:
    if is_url(location):
        from artunmasked.gallery.on_postgresql import Postgresql

        return Postgresql(str(location))
    if isinstance(location, str) and "://" in location:
        raise GalleryError(f"a gallery is a folder or a postgresql:// URL, not {location.partition('://')[0]}://")
    return Sqlite(Path(location))
