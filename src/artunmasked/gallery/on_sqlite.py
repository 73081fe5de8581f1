"""A gallery in a folder. All that is particular to SQLite is here."""

import sqlite3
from pathlib import Path

import sqlalchemy as sa

from artunmasked.gallery.errors import GalleryError
from artunmasked.gallery.schema import LOCK_WAIT_SECONDS

FILE_NAME = "gallery.sqlite"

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


class Sqlite:
    """Each transaction has its own connection, so threads and forks can share this."""

    namespace: str | None = None
    begin_reading = "BEGIN"
    begin_writing = "BEGIN IMMEDIATE"

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder.absolute() / FILE_NAME
        self.engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool, hide_parameters=True)

    def find(self, create: bool) -> bool:
        try:
            if self._file.is_file():
                return True
            if self._folder.exists() and not self._is_empty_folder():
                raise GalleryError(
                    f"{self._folder} is not a gallery: a gallery is a folder of its own, which "
                    "`artunmasked index GALLERY PATH...` makes from the images in PATH"
                )
            if create:
                self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise GalleryError(f"cannot open the gallery {self._folder}: {error.strerror}") from error
        return create

    def create(self, connection: sa.Connection, tables: sa.MetaData) -> None:
        tables.create_all(connection)

    def explain(self, failure: str, cause: BaseException) -> GalleryError:
        advice = next((advice for sign, advice in _ADVICE.items() if sign in str(cause)), _ADVICE_OTHERWISE)
        return GalleryError(f"{failure} ({cause}): {advice}")

    def faults(self, connection: sa.Connection) -> list[str]:
        lines: list[str] = list(connection.exec_driver_sql("PRAGMA integrity_check(10)").scalars())
        return [] if lines == ["ok"] else lines

    def compaction(self, tables: sa.MetaData) -> str:
        return "VACUUM"

    def _connect(self) -> sqlite3.Connection:
        # Without an isolation level the driver begins no transactions of its own.
        connection = sqlite3.connect(
            self._file, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _is_empty_folder(self) -> bool:
        return self._folder.is_dir() and all(path.name in _NOT_CONTENT for path in self._folder.iterdir())
