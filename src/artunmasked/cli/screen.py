"""`artunmasked screen`."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.backend import Backend
from artunmasked.cli.errors import SOME_FAILED, UsageError
from artunmasked.cli.inputs import Inputs
from artunmasked.cli.manifest import Manifest
from artunmasked.cli.options import (
    BundleOption,
    DeviceOption,
    EngineOption,
    GalleryOption,
    JsonOption,
    PathsArgument,
    PolicyOption,
    ReportOption,
    ServerOption,
)
from artunmasked.cli.page_file import PageFile
from artunmasked.cli.portfolios import find_shortlists
from artunmasked.cli.results_file import ResultsFile
from artunmasked.cli.results_table import ResultsTable


def screen(
    paths: PathsArgument = None,
    gallery: GalleryOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write to a .jsonl or .csv file, in place of the table.")
    ] = None,
    report: ReportOption = None,
    uploader: Annotated[
        str | None, typer.Option(metavar="ARTIST", help="Who uploaded the files. Their own works set no verdict.")
    ] = None,
    licensed: Annotated[
        list[str] | None, typer.Option(metavar="ARTIST", help="Their works set no verdict either. Repeat for each.")
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="CSV", help="A list of files, with the columns path, uploader and id.")
    ] = None,
    portfolio: Annotated[
        bool, typer.Option("--portfolio", help="Attribute each uploader's files, and search those artists further.")
    ] = False,
    heat_maps: Annotated[
        bool, typer.Option("--heat-maps", help="Add each match's patch cosines to the JSON, as a grid.")
    ] = False,
    bundle: BundleOption = None,
    policy: PolicyOption = None,
    device: DeviceOption = "cpu",
    engine: EngineOption = "auto",
) -> None:
    """Say of each image whether it was generated, and whether it copies or imitates a work in a gallery."""
    backend = Backend(gallery=gallery, server=server, bundle=bundle, policy=policy, device=device, engine=engine)
    if portfolio and gallery is None and server is None:
        raise UsageError("--portfolio needs artists to attribute to: give --gallery or --server")
    ours = [gallery, out, report, bundle, policy]
    inputs = Inputs(paths, Manifest(manifest, "uploader") if manifest else None, ours=ours)
    total = inputs.survey(output=out)
    results_file = ResultsFile(out) if out else None
    if heat_maps and not as_json and (out is None or out.suffix.lower() != ".jsonl"):
        raise UsageError("only JSON holds heat maps: add --json, or --out with a .jsonl file")
    page_file = batch = None
    if report:
        from artunmasked.evidence.pages.batch import BatchReport

        page_file, batch = PageFile(report), BatchReport()

    verdicts: Counter[str] = Counter()
    with backend.open() as screener, ExitStack() as stack:
        writers = [stack.enter_context(results_file.writing())] if results_file else []
        if as_json:
            writers.append(lambda result: terminal.emit(terminal.json_line(result)))
        writers = writers or [ResultsTable().write]
        shortlists = find_shortlists(screener, (item.upload(uploader) for item in inputs)) if portfolio else {}
        uploads = (item.upload(uploader) for item in inputs)
        uploads = (replace(upload, shortlist=shortlists.get(upload.uploader, ())) for upload in uploads)
        uploads = (replace(upload, licensed=licensed or ()) for upload in uploads)
        advance = stack.enter_context(terminal.progress("Screening", total))
        sent, kept = tee(uploads)
        for result, upload in zip(screener.screen_many(sent, heat_maps=heat_maps), kept, strict=True):
            if batch:
                batch.add(upload, result)
            for write in writers:
                write(result)
            verdicts[result.verdict] += 1
            advance(1)
        stack.close()
        if page_file and batch:
            page_file.write(batch.page(screener.picture))

    inputs.summarise(verdicts)
    if verdicts["error"]:
        raise typer.Exit(SOME_FAILED)
