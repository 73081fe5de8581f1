"""The `gallery` commands that read and change works, in a gallery or on a server."""

import hashlib
import re
from typing import Annotated

import msgspec
import typer

from artunmasked.cli import terminal
from artunmasked.cli.errors import UsageError
from artunmasked.cli.gallery_place import InPlaceOption, open_place
from artunmasked.cli.options import GalleryArgument, JsonOption
from artunmasked_client import Clearance, ImageError, Upload

_IDS = "Ids, as `gallery list` shows them."
WorkArgument = Annotated[str, typer.Argument(metavar="WORK", help="An id, as `gallery list` shows it.")]


def list_works(
    gallery: GalleryArgument,
    artist: Annotated[str | None, typer.Option(metavar="NAME", help="This artist's alone.")] = None,
    as_json: JsonOption = False,
    server: InPlaceOption = None,
) -> None:
    """List the works, in the order of their ids."""
    row, total = "{:12}{:13}{:24}  {}".format, 0
    with open_place(gallery, server) as opened:
        for total, work in enumerate(opened.works(artist), 1):
            if as_json:
                terminal.emit(terminal.json_line(work))
                continue
            if total == 1:
                terminal.emit(row("ENROLLED", "SIZE", "ARTIST", "WORK"))
            names = map(terminal.printable, (work.artist, work.id + (" (disabled)" if work.disabled else "")))
            terminal.emit(row(work.enrolled.date().isoformat(), f"{work.width}x{work.height}", *names))
    terminal.note(f"{terminal.counted(total, 'work')}.")


def show(gallery: GalleryArgument, work: WorkArgument, server: InPlaceOption = None) -> None:
    """Print what is recorded of a work, and the uploads that are cleared of it, as JSON."""
    with open_place(gallery, server) as opened:
        record = msgspec.structs.asdict(opened.get(work)) | {"clearances": opened.clearances.of(work)}
    terminal.emit(terminal.json_line(record))


def remove(
    gallery: GalleryArgument,
    works: Annotated[list[str] | None, typer.Argument(metavar="WORK", help=_IDS)] = None,
    artist: Annotated[str | None, typer.Option(metavar="NAME", help="Erase all of this artist's works.")] = None,
    server: InPlaceOption = None,
) -> None:
    """Erase works. If any id is unknown, none is erased."""
    if bool(works) == (artist is not None):
        raise UsageError("name the works to erase, or else give --artist")
    with open_place(gallery, server) as opened:
        removed = opened.remove(works or ()) if artist is None else opened.remove_artist(artist)
    terminal.note(f"Removed {terminal.counted(removed, 'work')}.")


def disable(gallery: GalleryArgument, work: WorkArgument, server: InPlaceOption = None) -> None:
    """Take a disputed work out of matching and attribution. It stays stored."""
    with open_place(gallery, server) as opened:
        terminal.note(f"{opened.set_disabled(work, True).id} is disabled.")


def enable(gallery: GalleryArgument, work: WorkArgument, server: InPlaceOption = None) -> None:
    """Put a disabled work back."""
    with open_place(gallery, server) as opened:
        terminal.note(f"{opened.set_disabled(work, False).id} is enabled.")


def clear_pair(
    gallery: GalleryArgument,
    work: WorkArgument,
    upload: Annotated[str, typer.Argument(metavar="UPLOAD", help="Its file, or the SHA-256 in its result.")],
    uploader: Annotated[str | None, typer.Option(metavar="ARTIST", help="For this uploader alone.")] = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Flag the pair again.")] = False,
    server: InPlaceOption = None,
) -> None:
    """Stop flagging one file for one work."""
    clearance = Clearance(work=work, sha256=_hash_of(upload), uploader=uploader)
    with open_place(gallery, server) as opened:
        (opened.clearances.withdraw if withdraw else opened.clearances.add)(clearance)
    terminal.note(f"{upload} is {'no longer ' if withdraw else ''}cleared of {work}.")


def _hash_of(upload: str) -> str:
    if re.fullmatch("[0-9a-fA-F]{64}", upload):
        return upload
    try:
        return hashlib.sha256(Upload(upload).read()).hexdigest()
    except ImageError as error:
        raise UsageError(f"{upload}: {error}") from error
