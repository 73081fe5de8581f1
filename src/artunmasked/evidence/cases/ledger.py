"""An append-only chain of entries. Each holds only the hash of its parts, so those can be erased and it still holds."""

import hashlib
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from artunmasked.evidence.cases.errors import StoreError
from artunmasked.locations import is_url, split_password

FORMAT_VERSION = 1
START = "0" * 64
_LOCK_WAIT_SECONDS = 60
_ENTRIES_A_READ = 1000
_POSTGRESQL = {"connect_timeout": 10, "prepare_threshold": None}  # a pooler may not keep prepared statements
# Looking and creating under one lock lets two first writers race. The number is arbitrary.
_CREATION_LOCKS = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SELECT pg_advisory_xact_lock(7402118)"}

Kind = Literal["open", "decide", "erase"]

_tables = sa.MetaData()
_head = sa.Table(
    "case_head",
    _tables,
    sa.Column("format_version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("length", sa.Integer, nullable=False),
    sa.Column("hash", sa.String(64), nullable=False),
)
_entries = sa.Table(
    "case_entries",
    _tables,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("case", sa.String(32), nullable=False, index=True),
    *(sa.Column(name, sa.String(64), nullable=False) for name in ("kind", "time", "contents", "previous", "hash")),
)
_parts = sa.Table(
    "case_parts",
    _tables,
    sa.Column("number", sa.ForeignKey(_entries.c.number), primary_key=True),
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)
_timestamps = sa.Table(
    "case_timestamps",
    _tables,
    sa.Column("number", sa.ForeignKey(_entries.c.number), primary_key=True),
    sa.Column("response", sa.LargeBinary, nullable=False),
)


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """One link. It says nothing of any person or image."""

    number: int
    case: str
    kind: Kind
    time: str
    contents: str
    previous: str
    hash: str = ""

    @property
    def line(self) -> bytes:
        """What `hash` is the SHA-256 of, and what a timestamp is over."""
        return f"{self.number} {self.case} {self.kind} {self.time} {self.contents} {self.previous}\n".encode()


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def hash_of(parts: Mapping[str, bytes]) -> str:
    """Hash what `sha256sum` would print of the parts, in the order of their names."""
    return sha256("".join(f"{sha256(parts[name])}  {name}\n" for name in sorted(parts)).encode())


class Transaction:
    """The chain, on one connection."""

    def __init__(self, connection: sa.Connection) -> None:
        self._run = connection.execute

    def head(self) -> tuple[int, str]:
        """Return the chain's length, and its last hash."""
        length, last = self._run(sa.select(_head.c.length, _head.c.hash)).one()
        return length, last

    def of_case(self, case: str) -> list[Entry]:
        return self._select(_entries.c.case == case)

    def after(self, number: int, kind: Kind | None = None) -> list[Entry]:
        """Return the next entries, up to a thousand."""
        return self._select(
            _entries.c.number > number, *([_entries.c.kind == kind] if kind else []), most=_ENTRIES_A_READ
        )

    def parts(self, entry: Entry, *names: str) -> dict[str, bytes]:
        """Return the named parts, or with no names all."""
        query = sa.select(_parts.c.name, _parts.c.data).where(_parts.c.number == entry.number)
        return {row.name: row.data for row in self._run(query.where(_parts.c.name.in_(names)) if names else query)}

    def timestamp(self, entry: Entry) -> bytes | None:
        return self._run(sa.select(_timestamps.c.response).where(_timestamps.c.number == entry.number)).scalar()

    def append(self, case: str, kind: Kind, parts: Mapping[str, bytes]) -> Entry:
        # Without the salt, anyone who guessed what was erased could confirm it from the hash.
        salted = {**parts, "salt": secrets.token_bytes(32)} if parts else {}
        length, previous = self.head()
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        entry = Entry(number=length + 1, case=case, kind=kind, time=now, contents=hash_of(salted), previous=previous)
        entry = msgspec.structs.replace(entry, hash=sha256(entry.line))
        self._run(_entries.insert(), msgspec.structs.asdict(entry))
        for name, data in salted.items():
            self._run(_parts.insert(), {"number": entry.number, "name": name, "data": data})
        self._run(_head.update().values(length=entry.number, hash=entry.hash))
        return entry

    def add_timestamp(self, entry: Entry, response: bytes) -> None:
        self._run(_timestamps.insert(), {"number": entry.number, "response": response})

    def drop_parts(self, case: str) -> None:
        self._run(
            _parts.delete().where(_parts.c.number.in_(sa.select(_entries.c.number).where(_entries.c.case == case)))
        )

    def _select(self, *conditions: sa.ColumnElement[bool], most: int | None = None) -> list[Entry]:
        query = _entries.select().where(*conditions).order_by(_entries.c.number).limit(most)
        return [Entry(**row._asdict()) for row in self._run(query)]


class Ledger:
    """The chain's database: a SQLAlchemy URL, or the path of a SQLite file. Threads and processes may share it."""

    def __init__(self, location: str | os.PathLike[str], *, create: bool) -> None:
        text, password = split_password(os.fspath(location)) if "://" in str(location) else (os.fspath(location), None)
        self.name = f"the case store {text}"
        with self._explained():
            url = sa.make_url(text) if "://" in text else sa.URL.create("sqlite", database=text)
            if is_url(text):
                url = url.set(drivername="postgresql+psycopg", password=password)
                self._engine = sa.create_engine(url, connect_args=_POSTGRESQL, pool_pre_ping=True, hide_parameters=True)
            elif url.get_backend_name() != "sqlite":
                raise StoreError(f"{self.name} is neither SQLite nor PostgreSQL")
            elif create or os.path.isfile(url.database or ""):  # noqa: PTH113 - Path.is_file raises on odd names
                self._engine = sa.create_engine(url, connect_args={"timeout": _LOCK_WAIT_SECONDS}, hide_parameters=True)
                sa.event.listen(self._engine, "connect", _overwrite_what_is_deleted)
            else:
                raise self._missing()
            self._prepare(create)

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._explained(), self._engine.connect() as connection:
            yield Transaction(connection)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """Begin the only writing transaction: a change to the head's row makes every other writer wait."""
        with self._explained(), self._engine.begin() as connection:
            connection.execute(_head.update().values(length=_head.c.length))
            yield Transaction(connection)

    def entries(self, kind: Kind | None = None, after: int = 0) -> Iterator[Entry]:
        """Yield entries in order, holding no lock in between."""
        while True:
            with self.reading() as chain:
                page = chain.after(after, kind)
            if not page:
                return
            yield from page
            after = page[-1].number

    def close(self) -> None:
        self._engine.dispose()

    def _prepare(self, create: bool) -> None:
        if create:
            self._create()
        if not sa.inspect(self._engine).has_table(_head.name):
            raise self._missing()
        with self._engine.connect() as connection:
            version = connection.execute(sa.select(_head.c.format_version)).scalar_one()
        if version != FORMAT_VERSION:
            raise StoreError(f"{self.name} has format {version}, and this release reads {FORMAT_VERSION}: upgrade")

    def _create(self) -> None:
        with self._engine.begin() as connection:
            connection.exec_driver_sql(_CREATION_LOCKS[connection.dialect.name])
            _tables.create_all(connection)
            if connection.execute(_head.select()).first() is None:
                connection.execute(_head.insert(), {"format_version": FORMAT_VERSION, "length": 0, "hash": START})

    def _missing(self) -> StoreError:
        return StoreError(f"{self.name} does not exist: `artunmasked case open` makes it, or give another --store")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.SQLAlchemyError as error:
            cause = " ".join(str(getattr(error, "orig", error)).split())
            raise StoreError(f"cannot use {self.name}: {cause}") from error


def _overwrite_what_is_deleted(connection: Any, _: object) -> None:
    connection.execute("PRAGMA secure_delete = ON")
