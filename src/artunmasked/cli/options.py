"""Options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

BundleOption = Annotated[
    Path | None,
    typer.Option(
        "--bundle",
        metavar="DIR",
        envvar="ARTUNMASKED_BUNDLE",
        help="The models to use. By default, those in your cache, which are built on first use.",
    ),
]
GalleryArgument = Annotated[Path, typer.Argument(metavar="GALLERY", help="The gallery's folder.")]
PathsArgument = Annotated[
    list[Path] | None, typer.Argument(metavar="PATH", help="Image files, or folders to search for them.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print a line of JSON for each, in place of the table.")]
