"""Routes that read and change the gallery. Those that only wait for its database run on threads."""

import json
from typing import Annotated, Any

from fastapi import Query, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, StrictBool

from artunmasked.api.answers import answer, answers
from artunmasked.api.backing import Backed
from artunmasked.api.forms import MULTIPART, Fields, Name, upload_of
from artunmasked.api.gate import routers
from artunmasked.gallery.enrolment import Entry, Picture, foresee, store
from artunmasked_client import Clearance, ConflictError, Enrolment, Page, Removal, RequestError, Work
from artunmasked_client.works import MAX_PAGE

reads, writes = routers("works")


class EnrolForm(Fields):
    image: UploadFile
    artist: Name
    metadata: str = "{}"
    """A JSON object. Giving none leaves what is stored."""
    replace: bool = False
    """Replace a work that has this id, but another image or artist."""
    conflicts: bool = True
    """Look for conflicts, which costs one screening."""


class Listing(Fields):
    artist: Name | None = None
    after: Name = ""
    """The last page's `next`."""
    limit: int = Field(100, ge=1, le=MAX_PAGE)


class Change(Fields):
    disabled: StrictBool


class OfWork(Fields):
    work: Name


class Pair(OfWork):
    sha256: str = Field(pattern="^[0-9a-fA-F]{64}$")
    """Of the upload, as in its result."""
    uploader: Name | None = None
    """Clear the pair for this uploader alone."""


@writes.put("/works/{id:name}", responses=answers(Enrolment, 200, 201))
async def enrol(id: str, form: Annotated[EnrolForm, MULTIPART], backing: Backed) -> Response:
    """Add a work, and answer once every replica would find it. Repeating the call changes nothing."""
    database, upload = backing.gallery.database, upload_of(form.image, uploader=form.artist)
    metadata = _json_object(form.metadata)
    entry = await run_in_threadpool(Entry.of, id, form.artist, metadata, upload.read(), replace=form.replace)
    if await run_in_threadpool(foresee, database, backing.fingerprint, entry) in ("added", "replaced"):
        entry.picture = await backing.triton.describe(upload, Picture)
    [receipt] = await run_in_threadpool(store, database, backing.fingerprint, [entry])
    if isinstance(receipt, ConflictError):
        raise receipt
    conflicts = None
    if form.conflicts:  # after the commit, so that of two rivals who enrol at once, at least one hears of the other
        conflicts = [match for match in (await backing.triton.screen(upload)).matches if match.flagged]
    enrolment = Enrolment(status=receipt.status, work=receipt.work, conflicts=conflicts, revision=receipt.revision)
    return answer(enrolment, 201 if receipt.status == "added" else 200)


@reads.get("/works", responses=answers(Page))
def list_works(listing: Annotated[Listing, Query()], backing: Backed) -> Response:
    """List works in the order of their ids, a page at a time."""
    return answer(backing.gallery.page(**listing.model_dump()))


@reads.get("/works/{id:name}", responses=answers(Work))
def get_work(id: str, backing: Backed) -> Response:
    """Return what is recorded of a work."""
    return answer(backing.gallery.get(id))


@writes.patch("/works/{id:name}", responses=answers(Work))
def set_disabled(id: str, change: Change, backing: Backed) -> Response:
    """Take a disputed work out of matching and attribution, or put it back."""
    return answer(backing.gallery.set_disabled(id, change.disabled))


@writes.delete("/works/{id:name}", responses=answers(Removal))
def remove_work(id: str, _: Annotated[Fields, Query()], backing: Backed) -> Response:
    """Erase a work."""
    return answer(Removal(removed=backing.gallery.remove([id]), revision=backing.gallery.revision()))


@writes.delete("/artists/{artist:name}", responses=answers(Removal))
def remove_artist(artist: str, _: Annotated[Fields, Query()], backing: Backed) -> Response:
    """Erase all of an artist's works, and the clearances that name them."""
    return answer(Removal(removed=backing.gallery.remove_artist(artist), revision=backing.gallery.revision()))


@reads.get("/clearances", responses=answers(list[Clearance]))
def list_clearances(of: Annotated[OfWork, Query()], backing: Backed) -> Response:
    """List the uploads that have been cleared of a work."""
    return answer(backing.gallery.clearances.of(of.work))


@writes.put("/clearances", responses=answers(Clearance))
def clear_pair(pair: Pair, backing: Backed) -> Response:
    """Stop flagging one file for one work."""
    backing.gallery.clearances.add(clearance := Clearance(**pair.model_dump()))
    return answer(clearance)


@writes.delete("/clearances", responses=answers(Clearance))
def withdraw_clearance(pair: Annotated[Pair, Query()], backing: Backed) -> Response:
    """Flag a cleared pair again."""
    backing.gallery.clearances.withdraw(clearance := Clearance(**pair.model_dump()))
    return answer(clearance)


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise RequestError(f"`metadata` is not JSON: {error}") from error
    if not isinstance(value, dict):
        raise RequestError('`metadata` must be a JSON object, such as {"title": "Dawn"}')
    return value
