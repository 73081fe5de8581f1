"""The gallery's tables. This is a published format: see docs/gallery.md before changing anything here."""

import unicodedata
import zlib
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

FORMAT_VERSION = 1
VECTOR_TYPE = "<f4"
LOCK_WAIT_SECONDS = 60

# SQLite keeps rows in key order, with no second index, only for a key that is declared INTEGER.
_Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Names are ordered by their bytes, whatever the database's locale.
_Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

tables = sa.MetaData()

# One row. Writers take turns, so revisions are handed out in the order of their commits.
state = sa.Table(
    "gallery",
    tables,
    sa.Column("format_version", sa.Integer, nullable=False),  # every later format keeps this column
    sa.Column("identity", sa.Text, primary_key=True),  # tells a gallery from another put in its place
    sa.Column("encoders", sa.JSON, nullable=False),  # the fingerprints that may read it, the newest last
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("source", sa.Text),  # the identity of the gallery that this is a copy of, until it is changed
    sa.Column("unfinished", sa.Boolean, nullable=False),  # a copy that has never been whole
)

works = sa.Table(
    "works",
    tables,
    sa.Column("key", _Key, primary_key=True, autoincrement=False),  # the revision that added or enabled it
    sa.Column("id", _Name, nullable=False, unique=True),
    sa.Column("artist", _Name, nullable=False),
    sa.Column("metadata", sa.JSON, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("width", sa.Integer, nullable=False),
    sa.Column("height", sa.Integer, nullable=False),
    sa.Column("enrolled", sa.Text, nullable=False),  # ISO 8601, UTC
    sa.Column("disabled", sa.Boolean, nullable=False),
    sa.Index("works_by_artist_and_key", "artist", "key"),
    sa.Index("works_by_artist_and_id", "artist", "id"),
)

# Which work each revision touched. It holds keys alone, so a removed work leaves nothing of its own here.
changes = sa.Table(
    "changes",
    tables,
    sa.Column("revision", _Key, primary_key=True, autoincrement=False),
    sa.Column("key", sa.BigInteger, nullable=False),
)

calibrations = sa.Table(
    "calibrations",
    tables,
    sa.Column("fingerprint", sa.Text, primary_key=True),  # of an encoder whose bundle ships no thresholds
    sa.Column("data", sa.JSON, nullable=False),
)


def _of_a_work() -> sa.Column[int]:
    work = sa.ForeignKey(works.c.key, ondelete="CASCADE", onupdate="CASCADE")
    return sa.Column("key", _Key, work, primary_key=True, autoincrement=False)


clearances = sa.Table(
    "clearances",
    tables,
    _of_a_work(),
    sa.Column("sha256", _Name, primary_key=True),  # of the upload
    sa.Column("uploader", _Name, primary_key=True),  # empty for anyone
)


def _blobs(name: str, *more_key: sa.Column[Any]) -> sa.Table:
    return sa.Table(
        name,
        tables,
        _of_a_work(),
        *more_key,
        sa.Column("crc32", sa.BigInteger, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )


renditions = _blobs("renditions")
# Keyed by fingerprint too, so that a rebuild writes beside the descriptors in use.
vectors = _blobs("vectors", sa.Column("fingerprint", sa.Text, primary_key=True))
sketches = _blobs("sketches", sa.Column("fingerprint", sa.Text, primary_key=True))
styles = _blobs("styles", sa.Column("fingerprint", sa.Text, primary_key=True))
DESCRIPTORS = (vectors, sketches, styles)


def sealed(data: bytes) -> dict[str, object]:
    """Return the columns that store a blob."""
    return {"crc32": zlib.crc32(data), "data": data}


def intact(row: Sequence[Any]) -> bool:
    """Return whether a row that ends with (crc32, data) has its blob, as it was stored."""
    crc32, data = row[-2], row[-1]  # by name is several times slower, which tells over a million rows
    return isinstance(data, bytes) and zlib.crc32(data) == crc32


def canonical(name: str) -> str:
    """Return an id or an artist as stored: composed (macOS decomposes names), with what is not text spelled out."""
    return unicodedata.normalize("NFC", name.encode("utf-8", "backslashreplace").decode().replace("\0", r"\x00"))
