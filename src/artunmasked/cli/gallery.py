"""`artunmasked gallery`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from artunmasked.cli import gallery_works, terminal
from artunmasked.cli.errors import SOME_FAILED
from artunmasked.cli.gallery_calibration import keep_calibrated
from artunmasked.cli.gallery_place import PlaceCommand
from artunmasked.cli.options import BundleOption, DeviceOption, GalleryArgument
from artunmasked.devices import Device
from artunmasked.locations import shown

if TYPE_CHECKING:
    from artunmasked.gallery import Gallery
    from artunmasked.matching.encoder import WorkEncoder

app = typer.Typer(no_args_is_help=True, help="Look after a gallery.")
app.command("list", cls=PlaceCommand)(gallery_works.list_works)
app.command(cls=PlaceCommand)(gallery_works.show)
app.command(cls=PlaceCommand)(gallery_works.remove)
app.command(cls=PlaceCommand)(gallery_works.disable)
app.command(cls=PlaceCommand)(gallery_works.enable)
app.command(cls=PlaceCommand)(gallery_works.clear_pair)


def encoder_of(bundle: Path | None, device: Device) -> "WorkEncoder":
    """Load the encoder of the bundle that was asked for, or of the default one."""
    from artunmasked import load_encoder

    return load_encoder(bundle, device=device)


def _open(location: str, *, create: bool = False) -> "Gallery":
    from artunmasked.gallery import Gallery

    return Gallery.open(location, create=create)


@app.command()
def create(gallery: GalleryArgument) -> None:
    """Make an empty gallery, for a server to enrol works into. One that is there already is left alone."""
    with _open(gallery, create=True) as opened:
        terminal.note(f"The gallery {shown(gallery)} holds {terminal.counted(opened.count(), 'work')}.")


@app.command()
def copy(
    gallery: GalleryArgument,
    to: Annotated[str, typer.Argument(metavar="TARGET", help="An empty folder or database, or an earlier copy.")],
) -> None:
    """Copy a gallery, even one in use, between folders and PostgreSQL. Run again, it brings the copy up to date."""
    from artunmasked.gallery import copy as copy_gallery

    with _open(gallery) as opened, terminal.progress("Copying", opened.revision()) as advance:
        copy_gallery(opened, to, advance=advance)
    with _open(to) as copied:
        terminal.note(f"{shown(to)} holds {terminal.counted(copied.count(), 'work')}, at revision {copied.revision()}.")


@app.command()
def compact(gallery: GalleryArgument) -> None:
    """Write the tables afresh, without the space or the bytes of removed works. Screening waits meanwhile."""
    with _open(gallery) as opened:
        opened.database.compact()
    terminal.note("Compacted.")


@app.command()
def check(gallery: GalleryArgument) -> None:
    """Read all that is stored, and name what is damaged."""
    from artunmasked.gallery import check as find_damage

    faults = 0
    with _open(gallery) as opened:
        total = opened.count()
        with terminal.progress("Checking", total) as advance:
            for damage in find_damage(opened, advance=advance):
                terminal.emit(terminal.printable(f"{damage.work or shown(gallery)}: {damage.message}"))
                faults += 1
    terminal.note(f"Checked {terminal.counted(total, 'work')}: {terminal.counted(faults, 'fault')}.")
    if faults:
        raise typer.Exit(SOME_FAILED)


@app.command()
def rebuild(
    gallery: GalleryArgument,
    drop_others: Annotated[
        bool, typer.Option("--drop-others", help="Then delete what other bundles need, which ends rollback.")
    ] = False,
    bundle: BundleOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Describe the works for a new bundle, or mend damage, from the renditions. It resumes where it was stopped."""
    from artunmasked.gallery import rebuild as describe_again

    with _open(gallery) as opened:
        encoder = encoder_of(bundle, device)
        with terminal.progress("Rebuilding", opened.count()) as advance:
            describe_again(opened, encoder, drop_others=drop_others, advance=advance)
        terminal.note(f"Rebuilt {terminal.counted(opened.count(), 'work')} for the encoder {encoder.fingerprint}.")
    keep_calibrated(gallery, encoder)


@app.command()
def calibrate(gallery: GalleryArgument, bundle: BundleOption = None, device: DeviceOption = "cpu") -> None:
    """Fit the `paper` preset's thresholds on the gallery as it is now. Indexing does so each time it has doubled."""
    _open(gallery).close()  # now, since the models take a while to load
    keep_calibrated(gallery, encoder_of(bundle, device), now=True)
