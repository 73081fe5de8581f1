"""Routes that weigh the evidence on one upload."""

from typing import Annotated

from fastapi import Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from artunmasked.api.answers import answer, answers
from artunmasked.api.backing import Backed, Backing
from artunmasked.api.forms import MULTIPART, Name, UploaderFields, upload_of
from artunmasked.api.gate import routers
from artunmasked_client import Comparison, Dossier, GalleryWork, RequestError
from artunmasked_client.inquiries import CANDIDATES, MAX_CANDIDATES, Inquiry, Reference, Task

reads, _ = routers("evidence")


class UploadForm(UploaderFields):
    upload: UploadFile


class PairForm(UploadForm):
    reference: UploadFile | None = None
    work: Name | None = None
    """An enrolled work's id, in place of `reference`."""
    near_miss: UploadFile | None = None
    """A similar but unrelated work, as a control."""


class CandidatesForm(UploadForm):
    most: int = Field(CANDIDATES, ge=1, le=MAX_CANDIDATES)


@reads.post("/compare", responses=answers(Comparison))
async def compare(form: Annotated[PairForm, MULTIPART], backing: Backed) -> Response:
    """Say how alike an upload is to a reference file or an enrolled work, and why."""
    if form.reference is None and form.work is None:
        raise RequestError("there is nothing to compare with: give `reference` or `work`")
    return answer(await backing.triton.ask(await inquiry_of("compare", form, backing)))


@reads.post("/candidates", responses=answers(list[Comparison]))
async def compare_candidates(form: Annotated[CandidatesForm, MULTIPART], backing: Backed) -> Response:
    """Compare an upload with the nearest enrolled works, the closest first."""
    upload = upload_of(form.upload, uploader=form.uploader, licensed=form.licensed)
    return answer(await backing.triton.ask(Inquiry.of("candidates", upload, most=form.most)))


@reads.post("/dossier", responses=answers(Dossier))
async def dossier(form: Annotated[PairForm, MULTIPART], backing: Backed) -> Response:
    """Return the evidence on a pair, with its HTML page. With no reference, on the upload's origin alone."""
    return answer(await backing.triton.ask(await inquiry_of("dossier", form, backing)))


async def inquiry_of(task: Task, form: PairForm, backing: Backing) -> Inquiry:
    reference: Reference | None = None if form.reference is None else upload_of(form.reference)
    if form.work is not None:
        if reference is not None:
            raise RequestError("give `reference` or `work`, not both")
        reference = GalleryWork((await run_in_threadpool(backing.gallery.get, form.work)).id)
    near_miss = None if form.near_miss is None else upload_of(form.near_miss)
    return Inquiry.of(
        task, upload_of(form.upload, uploader=form.uploader, licensed=form.licensed), reference, near_miss
    )
