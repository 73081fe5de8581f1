"""A gallery's works, and the answers to changing them. The HTTP API's JSON is these types, field for field."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import msgspec

from artunmasked_client.results import Match
from artunmasked_client.uploads import Image, Upload

Stored = Literal["added", "replaced", "updated", "unchanged"]

MAX_NAME_BYTES = 1000  # of an id or an artist; PostgreSQL indexes the two together, in at most 2,700
MAX_METADATA_BYTES = 2**16
MAX_METADATA_DEPTH = 32
MAX_PAGE = 1000


@dataclass(frozen=True)
class NewWork:
    """A work to add: an image's bytes or path, and metadata that JSON can hold."""

    id: str
    artist: str
    image: Image | Upload
    metadata: Mapping[str, Any] = field(default_factory=dict)


class Work(msgspec.Struct, frozen=True, kw_only=True):
    """A stored work. `sha256`, `width` and `height` are those of the original file.

    `key` is the gallery's own number for it, which changes when the work is replaced or enabled again.
    """

    key: int
    id: str
    artist: str
    metadata: dict[str, Any]
    sha256: str
    width: int
    height: int
    enrolled: datetime
    disabled: bool = False


class Page(msgspec.Struct, frozen=True, kw_only=True):
    """Works in the order of their ids. `next` is the `after` of the following page, if there is one."""

    works: list[Work]
    next: str | None

    @staticmethod
    def follow(page_after: Callable[[str], "Page"]) -> Iterator[Work]:
        """Yield the works of every page."""
        after: str | None = ""
        while after is not None:
            page = page_after(after)
            yield from page.works
            after = page.next


class Enrolment(msgspec.Struct, frozen=True, kw_only=True):
    """A work that is safely stored, and other artists' works that it copies or imitates (None if not looked for).

    A result whose `versions.gallery` is at least `revision` has taken the work into account.
    """

    status: Stored
    work: Work
    conflicts: list[Match] | None
    revision: int


class Removal(msgspec.Struct, frozen=True, kw_only=True):
    """How many works were erased. No result from `revision` on has them."""

    removed: int
    revision: int


class Clearance(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A reviewer's finding that the file with this hash is not to be flagged for this work.

    With an `uploader`, it holds for that uploader alone.
    """

    work: str
    sha256: str
    uploader: str | None = None
