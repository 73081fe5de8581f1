"""The reference works that a command's arguments name, with their ids and artists."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from artunmasked.cli.errors import UsageError
from artunmasked.cli.inputs import Inputs
from artunmasked.cli.manifest import Manifest
from artunmasked.locations import Location
from artunmasked_client.works import NewWork

ArtistOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The artist. By default, each file's parent folder.")
]
WorksManifestOption = Annotated[
    Path | None,
    typer.Option(metavar="CSV", help="A list of files, with the columns path, artist, id and any metadata."),
]


class Works:
    """Checked when made, and read afresh by each iteration."""

    def __init__(
        self, paths: list[Path] | None, artist: str | None, manifest: Path | None, *, ours: Iterable[Location | None]
    ) -> None:
        if artist is not None and not artist.strip():
            raise UsageError("--artist is empty: give a name")
        listed = Manifest(manifest, "artist") if manifest else None
        if listed and artist is None and (unnamed := next((row for row in listed if not row.owner), None)):
            raise listed.error(unnamed.line, "no artist is named: fill in an `artist` column, or give --artist")
        self._artist = artist
        self.inputs = Inputs(paths, listed, ours=ours)
        self.total = self.inputs.survey()

    def __iter__(self) -> Iterator[NewWork]:
        for item in self.inputs:
            if (row := item.row) is None:
                yield NewWork(item.name, self._artist or _parent_name(item.path), item.upload())
            else:
                yield NewWork(row.id or item.name, row.owner or self._artist or "", item.upload(), row.extra)


def _parent_name(path: Path) -> str:
    # Not resolved: a link belongs to the folder that it was put in.
    return Path(os.path.abspath(path)).parent.name  # noqa: PTH100
