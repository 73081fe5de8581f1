"""What the routes work with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from artunmasked.evidence.cases.store import CaseStore
from artunmasked.gallery import Gallery
from artunmasked.serving.tokens import Tokens
from artunmasked_client import RequestError
from artunmasked_client.caller import Caller


@dataclass(frozen=True, kw_only=True)
class Backing:
    """Triton does all that reads an image. The gallery is written from here alone, so gRPC can change nothing."""

    triton: Caller
    fingerprint: str  # of the encoder in Triton
    tokens: Tokens
    why_unready: Callable[[], str | None]
    served_gallery: Gallery | None
    served_cases: CaseStore | None
    authority: str | None  # of timestamps: the only URL that the server calls, and no caller can name it

    @property
    def cases(self) -> CaseStore:
        if self.served_cases is None:
            raise RequestError("this server keeps no cases: start it with --cases")
        return self.served_cases

    @property
    def gallery(self) -> Gallery:
        if self.served_gallery is None:
            raise RequestError("this server has no gallery: start it with --gallery")
        return self.served_gallery


async def backing_of(request: Request) -> Backing:
    backing: Backing = request.app.state.backing
    return backing


Backed = Annotated[Backing, Depends(backing_of)]
