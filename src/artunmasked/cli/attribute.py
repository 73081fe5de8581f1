"""`artunmasked attribute`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.attribution_table import show_attribution
from artunmasked.cli.backend import Backend
from artunmasked.cli.errors import SOME_FAILED, UsageError
from artunmasked.cli.inputs import Inputs
from artunmasked.cli.options import BundleOption, DeviceOption, PathsArgument, PolicyOption
from artunmasked.cli.walk import require_new_folder
from artunmasked_client import Upload
from artunmasked_client.portfolio import check_count


def attribute(
    paths: PathsArgument,
    gallery: Annotated[
        str | None, typer.Option("--gallery", metavar="GALLERY", help="Choose among this gallery's artists.")
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Ask a server, with its gallery and models.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON, in place of the table.")] = False,
    crops: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new or empty folder for a crop that shows each concept.")
    ] = None,
    bundle: BundleOption = None,
    policy: PolicyOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Say whose style a set of images is in, and why. All the files count as one portfolio."""
    if gallery is None and server is None:
        raise UsageError("there are no artists to attribute to: give --gallery or --server")
    if crops is not None:
        if gallery is None:
            raise UsageError("--crops needs --gallery: a server does not give out its works")
        require_new_folder(crops, "--crops")
    backend = Backend(gallery=gallery, server=server, bundle=bundle, policy=policy, device=device)
    inputs = Inputs(paths, None, ours=[gallery, bundle, policy])
    total = inputs.survey()
    check_count(total)
    with backend.open() as screener:
        attribution = screener.attribute(_with_progress((item.upload() for item in inputs), total))

    for each in attribution.skipped:
        terminal.note(f"Skipped {each.source}: {each.error.message}")
    if not attribution.images:
        raise UsageError("none of the files could be used, so there is nothing to attribute")
    if as_json:
        terminal.emit(terminal.json_line(attribution))
    else:
        show_attribution(attribution)
    if crops is not None and gallery is not None:
        from artunmasked.attribution.crops import write_crops
        from artunmasked.gallery import Gallery

        with Gallery.open(gallery) as opened:
            write_crops(opened, attribution, crops)
    skipped = len(attribution.skipped)
    inputs.summarise(+Counter(used=attribution.images, repeated=total - attribution.images - skipped, skipped=skipped))
    if skipped:
        raise typer.Exit(SOME_FAILED)


def _with_progress(uploads: Iterable[Upload], total: int) -> Iterator[Upload]:
    with terminal.progress("Reading", total) as advance:
        for upload in uploads:
            yield upload
            advance(1)
