"""`artunmasked index`."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.errors import SOME_FAILED, UsageError
from artunmasked.cli.gallery import encoder_of
from artunmasked.cli.inputs import Input, Inputs
from artunmasked.cli.manifest import Manifest
from artunmasked.cli.options import BundleOption, GalleryArgument, PathsArgument


def index(
    gallery: GalleryArgument,
    paths: PathsArgument = None,
    artist: Annotated[
        str | None, typer.Option(metavar="NAME", help="The artist. By default, each file's parent folder.")
    ] = None,
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="A list of files, with the columns path, artist, id and any metadata."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a stored work that has the same id but another image or artist.")
    ] = False,
    bundle: BundleOption = None,
) -> None:
    """Add reference works to a gallery, making it if need be. Works that it already has are left alone."""
    if artist is not None and not artist.strip():
        raise UsageError("--artist is empty: give a name")
    listed = Manifest(manifest, "artist") if manifest else None
    if listed and artist is None and (unnamed := next((row for row in listed if not row.owner), None)):
        raise listed.error(unnamed.line, "no artist is named: fill in an `artist` column, or give --artist")
    inputs = Inputs(paths, listed, ours=[gallery, bundle])
    total = inputs.survey()

    from artunmasked.gallery import Gallery, NewWork, index_works

    def as_work(item: Input) -> NewWork:
        if item.row is None:
            return NewWork(item.name, artist or _parent_name(item.path), item.upload())
        return NewWork(item.row.id or item.name, item.row.owner or artist or "", item.upload(), item.row.extra)

    statuses: Counter[str] = Counter()
    with Gallery.open(gallery, create=True) as opened:
        encoder = encoder_of(bundle)
        with terminal.progress("Indexing", total) as advance:
            for outcome in index_works(opened, encoder, map(as_work, inputs), replace=replace):
                if outcome.status != "unchanged":
                    detail = f": {outcome.error.message}" if outcome.error else f" by {outcome.artist}"
                    terminal.emit(terminal.printable(f"{outcome.status:10}{outcome.id}{detail}"))
                statuses[outcome.status] += 1
                advance(1)
        inputs.summarise(statuses)
        terminal.note(f"The gallery holds {terminal.counted(opened.count(), 'work')}.")
    if statuses["failed"]:
        raise typer.Exit(SOME_FAILED)


def _parent_name(path: Path) -> str:
    # Not resolved: a link belongs to the folder that it was put in.
    return Path(os.path.abspath(path)).parent.name  # noqa: PTH100
