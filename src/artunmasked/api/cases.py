"""Routes that keep dossiers and decisions."""

from itertools import islice
from typing import Annotated

from fastapi import Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from pydantic import Field, StrictBool

from artunmasked.api.answers import answer, answers
from artunmasked.api.backing import Backed
from artunmasked.api.evidence import PairForm, inquiry_of
from artunmasked.api.forms import MULTIPART, Fields
from artunmasked.api.gate import routers
from artunmasked.evidence.cases.clearing import follow_decisions
from artunmasked.evidence.cases.store import PAGE
from artunmasked_client.cases import CasePage, CaseRecord, Decision, Label, Recorded

_PAGE_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"

reads, writes = routers("cases")


class CaseListing(Fields):
    after: int = Field(0, ge=0, lt=2**31)
    """The last page's `next`."""
    limit: int = Field(100, ge=1, le=100)


class NewDecision(Fields):
    reviewer: str
    label: Label
    reason: str
    acknowledged: StrictBool = False
    """The reviewer knows that the evidence is fragile, or leaked."""


@writes.post("/cases", responses=answers(Recorded, 201), status_code=201)
async def open_case(form: Annotated[PairForm, MULTIPART], backing: Backed) -> Response:
    """Make a dossier, and keep it with its images. With no reference, the case is on the upload's origin."""
    cases, inquiry = backing.cases, await inquiry_of("dossier", form, backing)
    files = {str(role): data for role, data in inquiry.files.items()}
    entry = await run_in_threadpool(cases.open, await backing.triton.ask(inquiry), files)
    return answer(await run_in_threadpool(cases.recorded, entry, backing.authority), 201)


@reads.get("/cases", responses=answers(CasePage))
def list_cases(listing: Annotated[CaseListing, Query()], backing: Backed) -> Response:
    """List the cases that are not erased, oldest first, a page at a time."""
    found = list(islice(backing.cases.cases(listing.after), listing.limit + 1))
    return answer(CasePage(cases=found[: listing.limit], next=found[-2].number if found[listing.limit :] else None))


@reads.get("/cases/{id}", responses=answers(CaseRecord))
def get_case(id: str, backing: Backed) -> Response:
    """Return a case's findings and decisions."""
    return answer(backing.cases.get(id))


@reads.get("/cases/{id}/dossier", responses=answers(str) | {200: {}}, response_class=HTMLResponse)
def get_dossier(id: str, backing: Backed) -> Response:
    """Return a case's self-contained page."""
    return HTMLResponse(backing.cases.files(id)[PAGE], headers={"Content-Security-Policy": _PAGE_POLICY})


@writes.post("/cases/{id}/decisions", responses=answers(Recorded, 201), status_code=201)
def decide_case(id: str, decision: NewDecision, backing: Backed) -> Response:
    """Record a decision. While no reviewer says `derived`, the upload is cleared of an enrolled reference."""
    entry = backing.cases.decide(id, Decision(**decision.model_dump()))
    if backing.served_gallery is not None:
        follow_decisions(backing.cases.get(id), backing.served_gallery)
    return answer(backing.cases.recorded(entry, backing.authority), 201)


@writes.delete("/cases/{id}", responses=answers(Recorded))
def erase_case(id: str, _: Annotated[Fields, Query()], backing: Backed) -> Response:
    """Delete a case's images, page and decisions for good. The chain of hashes still holds."""
    return answer(backing.cases.recorded(backing.cases.erase(id), backing.authority))
