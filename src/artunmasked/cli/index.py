"""`artunmasked index`."""

from collections import Counter
from typing import Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.errors import SOME_FAILED
from artunmasked.cli.gallery import encoder_of
from artunmasked.cli.gallery_calibration import keep_calibrated
from artunmasked.cli.options import BundleOption, DeviceOption, GalleryArgument, PathsArgument
from artunmasked.cli.works import ArtistOption, Works, WorksManifestOption
from artunmasked.devices import check_device


def index(
    gallery: GalleryArgument,
    paths: PathsArgument = None,
    artist: ArtistOption = None,
    manifest: WorksManifestOption = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a stored work that has the same id but another image or artist.")
    ] = False,
    bundle: BundleOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Add reference works to a gallery, making it if need be. Works that it already has are left alone."""
    works = Works(paths, artist, manifest, ours=[gallery, bundle])
    check_device(device)  # before a gallery is made

    from artunmasked.gallery import Gallery, index_works

    statuses: Counter[str] = Counter()
    with Gallery.open(gallery, create=True) as opened:
        encoder = encoder_of(bundle, device)
        with terminal.progress("Indexing", works.total) as advance:
            for outcome in index_works(opened, encoder, works, replace=replace):
                if outcome.status != "unchanged":
                    detail = f": {outcome.error.message}" if outcome.error else f" by {outcome.artist}"
                    terminal.emit(terminal.printable(f"{outcome.status:10}{outcome.id}{detail}"))
                statuses[outcome.status] += 1
                advance(1)
        works.inputs.summarise(statuses)
        terminal.note(f"The gallery holds {terminal.counted(opened.count(), 'work')}.")
    keep_calibrated(gallery, encoder)
    if statuses["failed"]:
        raise typer.Exit(SOME_FAILED)
