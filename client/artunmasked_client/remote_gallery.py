"""A server's gallery, over its HTTP API. The methods are named as those of `artunmasked.gallery.Gallery`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec

from artunmasked_client.errors import RequestError
from artunmasked_client.rest import Fields, Remote, Rest, segment
from artunmasked_client.uploads import Image, Upload, as_upload
from artunmasked_client.works import MAX_PAGE, Clearance, Enrolment, Page, Removal, Work


class RemoteClearances:
    """Pairs of an upload and a work that a reviewer has cleared."""

    def __init__(self, rest: Rest) -> None:
        self._rest = rest

    def add(self, clearance: Clearance) -> None:
        self._rest.call("PUT", "/clearances", Clearance, json=clearance)

    def withdraw(self, clearance: Clearance) -> None:
        self._rest.call("DELETE", "/clearances", Clearance, query=msgspec.structs.asdict(clearance))

    def of(self, work_id: str) -> list[Clearance]:
        return self._rest.call("GET", "/clearances", list[Clearance], query={"work": work_id})


class RemoteGallery(Remote):
    """Reads and changes a server's gallery. Threads may share one."""

    @cached_property
    def clearances(self) -> RemoteClearances:
        return RemoteClearances(self._rest)

    def enrol(
        self,
        work_id: str,
        artist: str,
        image: Image | Upload,
        metadata: Mapping[str, Any] | None = None,
        *,
        replace: bool = False,
        conflicts: bool = True,
    ) -> Enrolment:
        """Add a work, and return once it can be found. Raises `ImageError`, or `ConflictError` if the id is taken."""
        try:
            text = json.dumps(dict(metadata or {}))
        except (TypeError, ValueError) as error:
            raise RequestError(f"JSON cannot hold the metadata: {error}") from error
        options = {"replace": json.dumps(replace), "conflicts": json.dumps(conflicts)}
        form: Fields = {"artist": artist, "metadata": text, "image": ("image", as_upload(image).read()), **options}
        return self._rest.call("PUT", f"/works/{segment(work_id)}", Enrolment, form=form)

    def get(self, work_id: str) -> Work:
        """Return the work with an id, or raise `NotFoundError`."""
        return self._rest.call("GET", f"/works/{segment(work_id)}", Work)

    def page(self, *, artist: str | None = None, after: str = "", limit: int = MAX_PAGE) -> Page:
        """Return the works whose ids come next after `after`, of one artist or of all."""
        return self._rest.call("GET", "/works", Page, query={"artist": artist, "after": after, "limit": str(limit)})

    def works(self, artist: str | None = None) -> Iterator[Work]:
        """Yield every work in the order of their ids."""
        return Page.follow(lambda after: self.page(artist=artist, after=after))

    def set_disabled(self, work_id: str, disabled: bool) -> Work:
        """Take a work out of matching and attribution, or put it back."""
        return self._rest.call("PATCH", f"/works/{segment(work_id)}", Work, json={"disabled": disabled})

    def remove(self, ids: Iterable[str]) -> int:
        """Erase works one by one, and return how many. If any id is unknown at the start, erase none."""
        known = {self.get(work_id).id for work_id in ([ids] if isinstance(ids, str) else ids)}
        return sum(self._rest.call("DELETE", f"/works/{segment(each)}", Removal).removed for each in known)

    def remove_artist(self, artist: str) -> int:
        """Erase an artist's works, and the clearances that name them. Return how many works."""
        return self._rest.call("DELETE", f"/artists/{segment(artist)}", Removal).removed
