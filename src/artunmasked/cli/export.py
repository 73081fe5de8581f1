"""`artunmasked export`."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder for the bundle.")],
    embedder: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A download of facebook/dinov2-small, to use in place of the hub."),
    ] = None,
    backbone: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A download of timm's ViT-Tiny, to use in place of the hub.")
    ] = None,
) -> None:
    """Build a bundle of models, to use with --bundle where there is no torch or no network."""
    from artunmasked_export.build import build_bundle

    typer.echo(build_bundle(folder, embedder_folder=embedder, backbone_folder=backbone).folder)
