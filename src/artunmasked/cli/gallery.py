"""`artunmasked gallery`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.errors import SOME_FAILED
from artunmasked.cli.gallery_calibration import keep_calibrated
from artunmasked.cli.options import BundleOption, DeviceOption, GalleryArgument, JsonOption
from artunmasked.devices import Device

if TYPE_CHECKING:
    from artunmasked.gallery import Gallery
    from artunmasked.matching.encoder import WorkEncoder

app = typer.Typer(no_args_is_help=True, help="Look after a gallery.")


def encoder_of(bundle: Path | None, device: Device) -> "WorkEncoder":
    """Load the encoder of the bundle that was asked for, or of the default one."""
    from artunmasked import load_encoder

    return load_encoder(bundle, device=device)


def _open(folder: Path) -> "Gallery":
    from artunmasked.gallery import Gallery

    return Gallery.open(folder)


@app.command("list")
def list_works(gallery: GalleryArgument, as_json: JsonOption = False) -> None:
    """List the works, in the order of their ids."""
    row, total = "{:12}{:13}{:24}  {}".format, 0
    with _open(gallery) as opened:
        for total, work in enumerate(opened.works(), 1):
            if as_json:
                terminal.emit(terminal.json_line(work))
                continue
            if total == 1:
                terminal.emit(row("ENROLLED", "SIZE", "ARTIST", "WORK"))
            names = map(terminal.printable, (work.artist, work.id))
            terminal.emit(row(work.enrolled.date().isoformat(), f"{work.width}x{work.height}", *names))
    terminal.note(f"{terminal.counted(total, 'work')}.")


@app.command()
def remove(
    gallery: GalleryArgument,
    works: Annotated[list[str], typer.Argument(metavar="WORK", help="Ids, as `gallery list` shows them.")],
) -> None:
    """Erase works. If any id is unknown, none is erased."""
    with _open(gallery) as opened:
        terminal.note(f"Removed {terminal.counted(opened.remove(works), 'work')}.")


@app.command()
def check(gallery: GalleryArgument) -> None:
    """Read all that is stored, and name what is damaged."""
    from artunmasked.gallery import check as find_damage

    faults = 0
    with _open(gallery) as opened:
        total = opened.count()
        with terminal.progress("Checking", total) as advance:
            for damage in find_damage(opened, advance=advance):
                terminal.emit(terminal.printable(f"{damage.work or gallery}: {damage.message}"))
                faults += 1
    terminal.note(f"Checked {terminal.counted(total, 'work')}: {terminal.counted(faults, 'fault')}.")
    if faults:
        raise typer.Exit(SOME_FAILED)


@app.command()
def rebuild(gallery: GalleryArgument, bundle: BundleOption = None, device: DeviceOption = "cpu") -> None:
    """Describe every work again, for a new bundle or to mend damage. The original files are not needed."""
    from artunmasked.gallery import rebuild as describe_again

    with _open(gallery) as opened:
        encoder = encoder_of(bundle, device)
        with terminal.progress("Rebuilding", opened.count()) as advance:
            describe_again(opened, encoder, advance=advance)
        terminal.note(f"Rebuilt {terminal.counted(opened.count(), 'work')} for the encoder {encoder.fingerprint}.")
    keep_calibrated(gallery, encoder)


@app.command()
def calibrate(gallery: GalleryArgument, bundle: BundleOption = None, device: DeviceOption = "cpu") -> None:
    """Fit the `paper` preset's thresholds on the gallery as it is now. Indexing does so each time it has doubled."""
    _open(gallery).close()  # now, since the models take a while to load
    keep_calibrated(gallery, encoder_of(bundle, device), now=True)
