"""`artunmasked evaluate`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.backend import Backend
from artunmasked.cli.changed_verdicts import ChangedVerdicts
from artunmasked.cli.errors import SOME_FAILED
from artunmasked.cli.inputs import Inputs
from artunmasked.cli.labels_file import LabelsFile
from artunmasked.cli.options import BundleOption, DeviceOption, GalleryOption, PolicyOption, ServerOption
from artunmasked_client import Result

if TYPE_CHECKING:
    from artunmasked.evaluation.report import Report


def evaluate(
    labels: Annotated[
        Path,
        typer.Argument(
            metavar="LABELS.csv",
            help="Columns path and class (copy, imitation, ai_generated or real); "
            "optionally work, artist, uploader, group and origin.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A folder for the report, each file's result, and plots.")],
    gallery: GalleryOption = None,
    server: ServerOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON, in place of the tables.")] = False,
    against: Annotated[
        Path | None, typer.Option(metavar="OLD.jsonl", help="List the verdicts that differ from these earlier results.")
    ] = None,
    policy: PolicyOption = None,
    bundle: BundleOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Screen labelled images, and report how often the answers were right, by class and by group."""
    backend = Backend(gallery=gallery, server=server, bundle=bundle, policy=policy, device=device)
    listed = LabelsFile(labels)
    inputs = Inputs(None, listed.manifest, ours=[])
    inputs.require_any()
    earlier = against and ChangedVerdicts(against)

    from artunmasked.gallery import Gallery

    if gallery is not None:
        with Gallery.open(gallery) as opened:
            listed.reconcile(opened)

    from artunmasked.cli.report_folder import ReportFolder
    from artunmasked.cli.report_table import report_lines
    from artunmasked.evaluation.report import evaluate as sum_up

    folder = ReportFolder(out)
    if listed.ignored_columns:
        terminal.note(f"These columns play no part: {', '.join(listed.ignored_columns)}.")
    with backend.open() as screener, terminal.progress("Screening", len(listed.uploads)) as advance:
        results = _advancing(screener.screen_many(listed.uploads), advance)
        pairs = folder.recording(zip(listed.labels, results, strict=True))
        report = sum_up(earlier.watching(pairs) if earlier else pairs)
    folder.finish(report, earlier.changes if earlier else None)

    for line in [terminal.json_line(report)] if as_json else report_lines(report):
        terminal.emit(line)
    for line in earlier.lines() if earlier else ():
        (terminal.note if as_json else terminal.emit)(line)
    for caveat in _caveats(report):
        terminal.note(caveat)
    inputs.summarise(+Counter[str](report.overall.verdicts))
    terminal.note(f"The report, each file's result and the plots are in {out}.")
    if report.failures:
        raise typer.Exit(SOME_FAILED)


def _advancing(results: Iterable[Result], advance: Callable[[int], None]) -> Iterator[Result]:
    for result in results:
        advance(1)
        yield result


def _caveats(report: "Report") -> Iterator[str]:
    rates = report.overall.rates
    if any(versions.gallery is None for versions in report.versions) and report.classes.keys() & {"copy", "imitation"}:
        yield "There was no gallery, so matching was not measured: give --gallery, or a --server that has one."
    if "right_work" in rates and rates["flagged"].count and not rates["right_work"].count:
        yield "Works were matched, but never the labelled one: check that the labels use the gallery's ids."
    if len(report.versions) > 1:
        yield "The gallery, the models or the policy changed during the run: the report lists the versions."
