"""Routes that judge images."""

import asyncio
from typing import Annotated

from fastapi import Response, UploadFile
from pydantic import Field

from artunmasked.api.answers import answer, answers
from artunmasked.api.backing import Backed
from artunmasked.api.forms import MULTIPART, Fields, Name, UploaderFields, upload_of
from artunmasked.api.gate import routers
from artunmasked_client import Attribution, Result
from artunmasked_client.portfolio import Portfolio
from artunmasked_client.uploads import MAX_ARTISTS

_STYLES_AT_ONCE = 8

reads, _ = routers("screening")


class ScreenForm(UploaderFields):
    image: UploadFile
    shortlist: list[Name] = Field([], max_length=MAX_ARTISTS)
    """Artists whose nearest works get a closer look. Repeat the field for each."""
    source: Name | None = None
    """What the result is to call the upload. By default, its file name."""
    heat_maps: bool = False


class AttributeForm(Fields):
    images: list[UploadFile]
    """Repeat the field for each."""


@reads.post("/screen", responses=answers(Result))
async def screen(form: Annotated[ScreenForm, MULTIPART], backing: Backed) -> Response:
    """Say whether an image was generated, and whether it copies or imitates an enrolled work."""
    options = form.model_dump(exclude={"image"}, exclude_none=True)
    return answer(await backing.triton.screen(upload_of(form.image, **options)))


@reads.post("/attribute", responses=answers(Attribution))
async def attribute(form: Annotated[AttributeForm, MULTIPART], backing: Backed) -> Response:
    """Say whose style a set of images is in. Bad images are skipped, and listed."""
    backing.gallery  # noqa: B018 - refuses before any image is read
    portfolio = Portfolio()
    for start in range(0, len(form.images), _STYLES_AT_ONCE):
        some = map(upload_of, form.images[start : start + _STYLES_AT_ONCE])
        for style in await asyncio.gather(*map(backing.triton.style, some)):
            portfolio.add(style)
    return answer(await backing.triton.attribute(portfolio))
