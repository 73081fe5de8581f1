"""The thresholds that were fitted on a gallery, kept with it for each encoder. They name no work and no artist."""

from typing import Any

import sqlalchemy as sa

from artunmasked.gallery.database import Database
from artunmasked.gallery.schema import calibrations


def read(database: Database, fingerprint: str) -> Any:
    """Return what was last written for an encoder, or None."""
    with database.reading() as connection:
        return connection.execute(sa.select(calibrations.c.data).filter_by(fingerprint=fingerprint)).scalar()


def write(database: Database, fingerprint: str, data: object) -> None:
    """Store a value that JSON can hold, in place of the last."""
    with database.writing() as connection:
        connection.execute(calibrations.delete().filter_by(fingerprint=fingerprint))
        connection.execute(calibrations.insert(), {"fingerprint": fingerprint, "data": data})
