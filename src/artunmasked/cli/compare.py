"""`artunmasked compare` and `artunmasked origin`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.backend import Backend
from artunmasked.cli.comparison_table import comparison_lines, origin_lines
from artunmasked.cli.errors import UsageError
from artunmasked.cli.options import (
    BundleOption,
    CaptionsOption,
    DeviceOption,
    EngineOption,
    JsonOption,
    LicensedOption,
    PolicyOption,
    ReportOption,
    ServerOption,
)
from artunmasked.cli.page_file import PageFile
from artunmasked_client import Comparison, GalleryWork, Upload
from artunmasked_client.inquiries import CANDIDATES, MAX_CANDIDATES

if TYPE_CHECKING:
    from artunmasked import Screener
    from artunmasked_client import Client

UploadArgument = Annotated[Path, typer.Argument(metavar="UPLOAD", help="The image in question.")]
ReferenceArgument = Annotated[
    Path | None, typer.Argument(metavar="REFERENCE", help="The work that it may derive from, as a file.")
]
WorkOption = Annotated[str | None, typer.Option(metavar="ID", help="The reference, as a work in the gallery.")]
ReferencesOption = Annotated[
    str | None, typer.Option("--gallery", metavar="GALLERY", help="Take references and controls from this gallery.")
]
UploaderOption = Annotated[str | None, typer.Option(metavar="ARTIST", help="Their own works raise no concern.")]
NearMissOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A similar but unrelated work, as a control.")
]


def compare(
    upload: UploadArgument,
    reference: ReferenceArgument = None,
    work: WorkOption = None,
    gallery: ReferencesOption = None,
    server: ServerOption = None,
    candidates: Annotated[
        int, typer.Option(metavar="N", min=1, max=MAX_CANDIDATES, help="With no reference: how many works to compare.")
    ] = CANDIDATES,
    uploader: UploaderOption = None,
    licensed: LicensedOption = None,
    near_miss: NearMissOption = None,
    as_json: JsonOption = False,
    report: ReportOption = None,
    captions: CaptionsOption = None,
    bundle: BundleOption = None,
    policy: PolicyOption = None,
    device: DeviceOption = "cpu",
    engine: EngineOption = "auto",
) -> None:
    """Say how alike an upload and a reference are, and why. With no reference, try the gallery's nearest works."""
    backend = Backend(
        gallery=gallery, server=server, bundle=bundle, policy=policy, device=device, engine=engine, captions=captions
    )
    named = named_reference(reference, work, backend, upload, near_miss)
    if named is None and not backend.has_gallery:
        raise UsageError("there is nothing to compare with: name a reference file, or give --gallery or --server")
    page, image = report and PageFile(report), Upload(upload, uploader=uploader, licensed=licensed or ())
    with backend.open() as screener:
        comparisons = []
        if named is None:
            comparisons = nearest_works(screener, image, candidates)
            named = GalleryWork(comparisons[0].reference.source)
        if page:
            dossier = screener.dossier(image, named, near_miss=near_miss)
            page.write(dossier.page)
            comparisons = comparisons or list(filter(None, [dossier.comparison]))
        comparisons = comparisons or [screener.compare(image, named, near_miss=near_miss)]
    for comparison in comparisons:
        for line in [terminal.json_line(comparison)] if as_json else comparison_lines(comparison):
            terminal.emit(line)


def origin(
    upload: UploadArgument,
    server: ServerOption = None,
    as_json: JsonOption = False,
    report: ReportOption = None,
    bundle: BundleOption = None,
    policy: PolicyOption = None,
    device: DeviceOption = "cpu",
    engine: EngineOption = "auto",
) -> None:
    """Show the evidence on whether an image was generated: its metadata, its tiles, and the rate of errors."""
    backend = Backend(server=server, bundle=bundle, policy=policy, device=device, engine=engine)
    _require_files(upload)
    page = report and PageFile(report)
    with backend.open() as screener:
        dossier = screener.dossier(upload)
    if page:
        page.write(dossier.page)
    for line in [terminal.json_line(dossier.origin)] if as_json else origin_lines(dossier.origin):
        terminal.emit(line)


def named_reference(
    reference: Path | None, work: str | None, backend: Backend, upload: Path, near_miss: Path | None
) -> Path | GalleryWork | None:
    """Return the reference that the options name, once they are known to agree."""
    if reference is not None and work is not None:
        raise UsageError("give a reference file or --work, not both")
    if work is not None and not backend.has_gallery:
        raise UsageError("--work names a work in a gallery: give --gallery or --server")
    if near_miss is not None and reference is None and work is None:
        raise UsageError("--near-miss is a control for one reference: name a reference file, or give --work")
    _require_files(upload, reference, near_miss)
    return reference if work is None else GalleryWork(work)


def nearest_works(screener: "Screener | Client", upload: Upload, most: int = CANDIDATES) -> list[Comparison]:
    if not (comparisons := screener.compare_candidates(upload, most=most)):
        raise UsageError("the gallery has no work to compare with: add some with `artunmasked index`")
    return comparisons


def _require_files(*paths: Path | None) -> None:
    """Refuse now, since the bundle may take minutes to build."""
    for path in filter(None, paths):
        if path.is_dir() or not path.exists():
            raise UsageError(f"{path} {'is a folder: name one image' if path.is_dir() else 'does not exist'}")
