"""`artunmasked demo`."""

from pathlib import Path
from typing import Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.errors import UsageError
from artunmasked.cli.index import index
from artunmasked.cli.options import BundleOption
from artunmasked.cli.screen import screen

_MARK = ".artunmasked-demo"


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path("artunmasked-demo"),
    bundle: BundleOption = None,
) -> None:
    """Paint a few sample works and uploads, index the works, and screen the uploads."""
    from artunmasked.demo.samples import write_samples

    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / _MARK).exists():
        raise UsageError(f"{folder} holds other files: name a new folder for the demo")
    (folder / _MARK).touch()
    write_samples(folder)
    gallery, paintings, uploads = (folder / name for name in ("gallery", "paintings", "uploads"))
    terminal.note(f"$ artunmasked index {gallery} {paintings} --replace")
    index(str(gallery), [paintings], replace=True, bundle=bundle)
    terminal.note(f"$ artunmasked screen {uploads} --gallery {gallery}")
    screen([uploads], str(gallery), bundle=bundle)
