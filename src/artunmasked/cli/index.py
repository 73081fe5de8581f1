"""`artunmasked index`."""

from collections import Counter
from dataclasses import replace as changed
from pathlib import Path
from typing import Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.backend import Backend
from artunmasked.cli.enrolling import enrol_all
from artunmasked.cli.errors import SOME_FAILED
from artunmasked.cli.gallery import encoder_of
from artunmasked.cli.gallery_calibration import keep_calibrated
from artunmasked.cli.gallery_place import InPlaceOption
from artunmasked.cli.options import BundleOption, DeviceOption, GalleryArgument, PathsArgument
from artunmasked.cli.results_table import match_line
from artunmasked.cli.works import ArtistOption, Works, WorksManifestOption
from artunmasked.devices import Device, check_device
from artunmasked_client import Enrolment, Match, RemoteGallery
from artunmasked_client.uploads import as_upload


def index(
    gallery: GalleryArgument,
    paths: PathsArgument = None,
    artist: ArtistOption = None,
    manifest: WorksManifestOption = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a stored work that has the same id but another image or artist.")
    ] = False,
    conflicts: Annotated[
        bool, typer.Option("--conflicts", help="Then name works that match another artist's, as a server always does.")
    ] = False,
    server: InPlaceOption = None,
    bundle: BundleOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Add reference works to a gallery, making it if need be. Works that it already has are left alone."""
    backend = Backend(gallery=gallery if server is None else None, server=server, bundle=bundle, device=device)
    works = Works(paths, artist, manifest, ours=[backend.gallery, bundle])
    statuses = _index(gallery, works, replace, bundle, device) if server is None else _enrol(server, works, replace)
    if conflicts and server is None:
        _find_conflicts(backend, works)
    if statuses["failed"]:
        raise typer.Exit(SOME_FAILED)


def _index(gallery: str, works: Works, replace: bool, bundle: Path | None, device: Device) -> Counter[str]:
    check_device(device)  # before a gallery is made

    from artunmasked.gallery import Gallery, index_works

    statuses: Counter[str] = Counter()
    with Gallery.open(gallery, create=True) as opened:
        encoder = encoder_of(bundle, device)
        with terminal.progress("Indexing", works.total) as advance:
            for outcome in index_works(opened, encoder, works, replace=replace):
                _tell(outcome.status, outcome.id, outcome.artist, outcome.error.message if outcome.error else None)
                statuses[outcome.status] += 1
                advance(1)
        works.inputs.summarise(statuses)
        terminal.note(f"The gallery holds {terminal.counted(opened.count(), 'work')}.")
    keep_calibrated(gallery, encoder)
    return statuses


def _enrol(server: str, works: Works, replace: bool) -> Counter[str]:
    statuses: Counter[str] = Counter()
    with RemoteGallery(server) as gallery, terminal.progress("Enrolling", works.total) as advance:
        for work, ending in enrol_all(gallery, works, replace=replace):
            if isinstance(ending, Enrolment):
                _tell(ending.status, work.id, work.artist, None)
                _tell_conflicts(work.id, ending.conflicts or [])
                statuses[ending.status] += 1
            else:
                _tell("failed", work.id, work.artist, str(ending))
                statuses["failed"] += 1
            advance(1)
    works.inputs.summarise(statuses)
    return statuses


def _find_conflicts(backend: Backend, works: Works) -> None:
    uploads = (changed(as_upload(work.image), uploader=work.artist, source=work.id) for work in works)
    with backend.open() as screener, terminal.progress("Looking for conflicts", works.total) as advance:
        for result in screener.screen_many(uploads):
            _tell_conflicts(result.source, [match for match in result.matches if match.flagged])
            advance(1)


def _tell(status: str, work: str, artist: str, error: str | None) -> None:
    if status != "unchanged":
        terminal.emit(terminal.printable(f"{status:10}{work}{f': {error}' if error else f' by {artist}'}"))


def _tell_conflicts(work: str, matches: list[Match]) -> None:
    for match in matches:
        terminal.emit(
            terminal.printable(f"{'conflict':10}{work}: {match_line(match)}, enrolled {match.enrolled:%Y-%m-%d}")
        )
