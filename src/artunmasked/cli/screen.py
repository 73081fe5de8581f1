"""`artunmasked screen`."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.backend import Backend
from artunmasked.cli.checkpoint import Checkpoint, folder_beside, job_name
from artunmasked.cli.errors import SOME_FAILED, UsageError
from artunmasked.cli.inputs import Inputs
from artunmasked.cli.manifest import Manifest
from artunmasked.cli.options import (
    BundleOption,
    DeviceOption,
    EngineOption,
    GalleryOption,
    JsonOption,
    LicensedOption,
    PathsArgument,
    PolicyOption,
    ReportOption,
    RetryOption,
    ServerOption,
    UploaderOption,
    YieldOption,
)
from artunmasked.cli.page_file import PageFile
from artunmasked.cli.portfolios import find_shortlists
from artunmasked.cli.results_file import ResultsFile
from artunmasked.cli.results_table import ResultsTable
from artunmasked_client import Result


def screen(
    paths: PathsArgument = None,
    gallery: GalleryOption = None,
    server: ServerOption = None,
    as_json: JsonOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write to a .jsonl or .csv file, in place of the table.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep the rows in --out, and screen only the files that have none.")
    ] = False,
    retry_failed: RetryOption = False,
    give_way: YieldOption = True,
    report: ReportOption = None,
    uploader: UploaderOption = None,
    licensed: LicensedOption = None,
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
    backend = replace(backend, background=give_way and out is not None)
    if (resume or retry_failed) and out is None:
        raise UsageError("--resume and --retry-failed carry on from a file of results: name it with --out")
    if portfolio and gallery is None and server is None:
        raise UsageError("--portfolio needs artists to attribute to: give --gallery or --server")
    ours = [gallery, out, out and folder_beside(out), report, bundle, policy]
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
    with ExitStack() as opened, ExitStack() as stack:
        checkpoint = None
        if results_file:
            named = [(str(path), str(path.absolute())) for path in (*(paths or ()), manifest) if path]
            job = job_name(named, backend.judges(), uploader, licensed, portfolio, heat_maps)
            checkpoint = stack.enter_context(Checkpoint(results_file, job, resume=resume, retry=retry_failed))
            checkpoint.require_overlap(item.upload() for item in inputs)
            if report and checkpoint.rows:
                raise UsageError(f"--report needs a whole run: give --resume in its place, or delete {out}")
        opened.enter_context(screener := backend.open())
        writers: list[Callable[[Result], None]] = [checkpoint.write] if checkpoint else []
        if as_json:
            writers.append(lambda result: terminal.emit(terminal.json_line(result)))
        writers = writers or [ResultsTable().write]
        shortlists = find_shortlists(screener, (item.upload(uploader) for item in inputs)) if portfolio else {}
        uploads = (item.upload(uploader) for item in inputs)
        uploads = (replace(upload, shortlist=shortlists.get(upload.uploader, ())) for upload in uploads)
        uploads = (replace(upload, licensed=licensed or ()) for upload in uploads)
        advance = stack.enter_context(terminal.progress("Screening", total))

        def count(verdict: str) -> None:
            verdicts[verdict] += 1
            advance(1)

        sent, kept = tee(checkpoint.remaining(uploads, count) if checkpoint else uploads)
        for result, upload in zip(screener.screen_many(sent, heat_maps=heat_maps), kept, strict=True):
            if batch:
                batch.add(upload, result)
            for write in writers:
                write(result)
            count(result.verdict)
        stack.close()
        if page_file and batch:
            page_file.write(batch.page(screener.picture))

    inputs.summarise(verdicts)
    if verdicts["error"]:
        raise typer.Exit(SOME_FAILED)
