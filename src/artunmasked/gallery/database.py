"""Transactions on a gallery's database. All that is particular to SQLite is here."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from artunmasked.gallery import schema
from artunmasked.gallery.errors import GalleryError

FILE_NAME = "gallery.sqlite"
LOCK_WAIT_SECONDS = 60

# The journal stays in its default, rollback mode: a write-ahead log cannot be read from a read-only folder.
# Readers and writers therefore take turns, and every transaction has to be short.
_PRAGMAS = ("synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON", "foreign_keys = ON")
# What a new volume, or a folder that was only looked at, may hold and still count as empty.
_NOT_CONTENT = {FILE_NAME, f"{FILE_NAME}-journal", "lost+found", ".DS_Store", ".gitkeep", "Thumbs.db", "desktop.ini"}
# By SQLite's message, since Python 3.10 does not give its error codes.
_ADVICE = {
    "disk is full": "free some space and run the command again; what was reported as stored is safe",
    "disk I/O error": "the disk may be full or failing; what was reported as stored is safe",
    "locked": f"another program has held it for {LOCK_WAIT_SECONDS} s: try again when that has finished",
    "readonly": "this needs permission to write to the folder, as does the first use after an interrupted write",
    "unable to open": "check that the folder is there, and its permissions",
}
_ADVICE_OTHERWISE = "it is damaged: restore it from a backup, or index the works into a new gallery"


@dataclass(frozen=True)
class State:
    """The gallery's own row."""

    identity: str
    fingerprint: str | None
    revision: int


class Database:
    """A gallery's database. Each transaction has its own connection, so threads and forks can share this."""

    def __init__(self, folder: Path, *, create: bool) -> None:
        self.folder = folder
        self._file = folder.absolute() / FILE_NAME
        self._engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool)
        self._find(create)
        if create:
            self._create()
        self._check_format()

    def reading(self) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction that sees one revision."""
        return self._transaction("BEGIN", "read")

    def writing(self) -> AbstractContextManager[sa.Connection]:
        """Begin the only writing transaction. Once the block has ended, its changes are on disk."""
        return self._transaction("BEGIN IMMEDIATE", "write to")

    def state(self, connection: sa.Connection, fingerprint: str | None = None) -> State:
        """Return the gallery's own row, and refuse if it is for another encoder than `fingerprint`."""
        columns = schema.state.c
        state = State(*connection.execute(sa.select(columns.identity, columns.fingerprint, columns.revision)).one())
        if fingerprint is not None and state.fingerprint not in (None, fingerprint):
            raise GalleryError(
                f"the gallery {self.folder} is for the encoder {state.fingerprint}, and this bundle's is "
                f"{fingerprint}: use the gallery's bundle, or run `artunmasked gallery rebuild {self.folder}`"
            )
        return state

    def faults(self) -> list[str]:
        """Return what is wrong with the structure of the file."""
        with self.reading() as connection:
            lines: list[str] = list(connection.exec_driver_sql("PRAGMA integrity_check(10)").scalars())
        return [] if lines == ["ok"] else lines

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        # Without an isolation level the driver begins no transactions of its own.
        connection = sqlite3.connect(
            self._file, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def _transaction(self, begin: str, action: str) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except (sa.exc.DatabaseError, sa.exc.NoResultFound) as error:
            cause = str(getattr(error, "orig", error))
            advice = next((advice for sign, advice in _ADVICE.items() if sign in cause), _ADVICE_OTHERWISE)
            raise GalleryError(f"cannot {action} the gallery {self.folder} ({cause}): {advice}") from error

    def _find(self, create: bool) -> None:
        try:
            if self._file.is_file():
                return
            if self.folder.exists() and not self._is_empty_folder():
                raise GalleryError(
                    f"{self.folder} is not a gallery: a gallery is a folder of its own, which "
                    "`artunmasked index GALLERY PATH...` makes from the images in PATH"
                )
            if not create:
                raise self._missing()
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise GalleryError(f"cannot open the gallery {self.folder}: {error.strerror}") from error

    def _is_empty_folder(self) -> bool:
        return self.folder.is_dir() and all(path.name in _NOT_CONTENT for path in self.folder.iterdir())

    def _missing(self) -> GalleryError:
        return GalleryError(f"there is no gallery at {self.folder}: make one with `artunmasked index GALLERY PATH...`")

    def _create(self) -> None:
        # Looking and creating under one lock lets two first writers race.
        with self.writing() as connection:
            if not sa.inspect(connection).get_table_names():
                schema.tables.create_all(connection)
                row = {"format_version": schema.FORMAT_VERSION, "identity": uuid.uuid4().hex, "revision": 0}
                connection.execute(schema.state.insert(), row)

    def _check_format(self) -> None:
        with self.reading() as connection:
            names = sa.inspect(connection).get_table_names()
            if not names:
                raise self._missing()
            if schema.state.name not in names:
                raise GalleryError(f"{self.folder} is not a gallery: its {FILE_NAME} is another program's")
            version = connection.execute(sa.select(schema.state.c.format_version)).scalar_one()
        if version > schema.FORMAT_VERSION:
            raise GalleryError(
                f"the gallery {self.folder} has format {version}, and this release reads up to "
                f"{schema.FORMAT_VERSION}: upgrade ArtUnmasked"
            )
