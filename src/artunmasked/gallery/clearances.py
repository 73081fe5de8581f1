"""Pairs of an upload and a work that a reviewer has cleared."""

import re
from collections.abc import Iterable

import sqlalchemy as sa

from artunmasked.gallery import records, schema
from artunmasked.gallery.database import Database
from artunmasked.gallery.schema import clearances, works
from artunmasked_client import NotFoundError, RequestError
from artunmasked_client.works import MAX_NAME_BYTES, Clearance

_ANYONE = ""


class Clearances:
    """A gallery's cleared pairs. Each goes when its work is removed or replaced."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, clearance: Clearance) -> None:
        """Clear a pair, unless it is cleared already."""
        with self._database.writing() as connection:
            row = _row(connection, clearance)
            if not connection.execute(clearances.select().filter_by(**row)).first():
                connection.execute(clearances.insert(), row)
                records.log_change(connection, int(row["key"]))

    def withdraw(self, clearance: Clearance) -> None:
        """Have a pair flagged again, or raise `NotFoundError`."""
        with self._database.writing() as connection:
            row = _row(connection, clearance)
            if not connection.execute(clearances.delete().filter_by(**row)).rowcount:
                whom = f"for {clearance.uploader}" if clearance.uploader else "for everyone"
                raise NotFoundError(f"{clearance.sha256} has not been cleared of {clearance.work} {whom}")
            records.log_change(connection, int(row["key"]))

    def of(self, work_id: str) -> list[Clearance]:
        """Return a work's clearances."""
        with self._database.reading() as connection:
            work = records.get(connection, schema.canonical(work_id))
            rows = connection.execute(clearances.select().filter_by(key=work.key).order_by(*clearances.primary_key))
            return [Clearance(work=work.id, sha256=row.sha256, uploader=row.uploader or None) for row in rows]

    def among(self, ids: Iterable[str], sha256: str, uploader: str | None) -> set[str]:
        """Return those of the works that an upload has been cleared of."""
        whom = clearances.c.uploader.in_([_ANYONE, schema.canonical(uploader or _ANYONE)])
        query = sa.select(works.c.id).join(clearances).where(works.c.id.in_(list(ids)), clearances.c.sha256 == sha256)
        with self._database.reading() as connection:
            return set(connection.execute(query.where(whom)).scalars())


def forget_uploader(connection: sa.Connection, uploader: str) -> int:
    """Delete the clearances that name an uploader, and return for how many works there were any."""
    keys = set(connection.execute(sa.select(clearances.c.key).filter_by(uploader=uploader)).scalars())
    connection.execute(clearances.delete().filter_by(uploader=uploader))
    for key in keys:
        records.log_change(connection, key)
    return len(keys)


def _row(connection: sa.Connection, clearance: Clearance) -> dict[str, int | str]:
    sha256, uploader = clearance.sha256.lower(), schema.canonical(clearance.uploader or _ANYONE)
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise RequestError("`sha256` is the 64 hexadecimal digits in the upload's result")
    if len(uploader.encode()) > MAX_NAME_BYTES:
        raise RequestError(f"the uploader is longer than {MAX_NAME_BYTES:,} bytes")
    work = records.get(connection, schema.canonical(clearance.work))
    return {"key": work.key, "sha256": sha256, "uploader": uploader}
