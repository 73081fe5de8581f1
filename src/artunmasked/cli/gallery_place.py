"""Commands that take a GALLERY, or `--server` in its place."""

from itertools import takewhile
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from artunmasked_client import RemoteGallery

if TYPE_CHECKING:
    from artunmasked.gallery import Gallery

InPlaceOption = Annotated[
    str | None,
    typer.Option(
        "--server", metavar="HOST:PORT", help="A server, in place of GALLERY. Its token is ARTUNMASKED_TOKEN."
    ),
]


class PlaceCommand(TyperCommand):
    """Fills in the first argument when `--server` is given, so that the others keep their meanings."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        served = any(word.partition("=")[0] == "--server" for word in takewhile(lambda word: word != "--", args))
        return super().parse_args(ctx, ["", *args] if served else args)


def open_place(gallery: str, server: str | None) -> "Gallery | RemoteGallery":
    if server is not None:
        return RemoteGallery(server)
    from artunmasked.gallery import Gallery

    return Gallery.open(gallery)
