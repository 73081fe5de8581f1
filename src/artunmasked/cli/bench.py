"""`artunmasked bench`."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from artunmasked.bench import effort
from artunmasked.bench.report import Report, Table
from artunmasked.cli import terminal
from artunmasked.cli.bench_table import report_lines, setting_lines, table_lines
from artunmasked.cli.errors import SOME_FAILED, explain
from artunmasked.cli.gallery_calibration import keep_calibrated
from artunmasked.cli.inputs import Inputs
from artunmasked.cli.options import BundleOption, DeviceOption, EngineOption
from artunmasked.cli.walk import require_new_folder
from artunmasked.devices import check_device

if TYPE_CHECKING:
    from artunmasked.bench.stand import Stand

_BUSY_PERCENT = 20


class Section(str, Enum):
    PIPELINE = "pipeline"
    LOAD = "load"
    FEATURES = "features"
    INPUTS = "inputs"
    GALLERIES = "galleries"
    MODELS = "models"
    FLOOR = "floor"


def bench(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH", help="Your images. By default, pictures are painted.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the JSON, tables and plots.")] = Path(
        "artunmasked-bench"
    ),
    works: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Images for the gallery. By default, some of the others.")
    ] = None,
    section: Annotated[list[Section] | None, typer.Option(help="Measure only this. Repeat for each.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer images and repeats, for rough figures.")] = False,
    yardsticks: Annotated[
        bool, typer.Option(help="Also time SPAI Tiny and Base, and the paper's pipeline, with random weights.")
    ] = True,
    bundle: BundleOption = None,
    device: DeviceOption = "cpu",
    engine: EngineOption = "auto",
) -> None:
    """Measure speed and memory on this machine, with your own images."""
    require_new_folder(out, "--out")
    given = [_files(paths, bundle) if paths or works else None, _files([works], bundle) if works else None]
    check_device(device)
    from artunmasked.bench import machine
    from artunmasked.bench.pictures import Pictures
    from artunmasked.bench.stand import Stand
    from artunmasked.default_bundle import find_bundle

    how = effort.QUICK if quick else effort.FULL
    setting = machine.hardware(device)
    if float(setting["busy_before_percent"] or 0) > _BUSY_PERCENT:
        setting["warning"] = "other programs were using this machine, so the figures are too slow and not comparable"
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if given[0] is None:
            pictures = Pictures.painted(scratch, how.works, how.uploads)
        else:
            pictures = Pictures.drawn(given[0], given[1], how.works, how.uploads)
        out.mkdir(parents=True, exist_ok=True)
        models = find_bundle(bundle)
        stand = Stand(
            bundle=models,
            effort=how,
            pictures=pictures,
            scratch=scratch,
            stack=stack,
            device=device,
            engine=engine,
            calibrate=keep_calibrated,
        )
        setting |= {
            "bundle": f"{models.manifest.preset} {models.manifest.version}",
            "effort": "quick" if quick else "full",
            "images": f"{pictures.origin}; {len(pictures.works)} works and {len(pictures.others)} others",
        }
        report = Report(setting=setting, versions=machine.versions())
        for line in setting_lines(report):
            terminal.emit(line)
        for each in (each for each in Section if not section or each in section):
            _run(each, stand, report, out, yardsticks=yardsticks)
    terminal.note(f"Wrote {out}")
    if report.not_run:
        raise typer.Exit(SOME_FAILED)


def _files(paths: list[Path] | None, bundle: Path | None) -> list[Path]:
    inputs = Inputs(paths, None, ours=[bundle])
    inputs.require_any()
    return [item.path for item in inputs]


def _run(section: Section, stand: "Stand", report: Report, out: Path, *, yardsticks: bool) -> None:
    """Write the report after each section, so that one that fails or is interrupted loses no other."""
    from artunmasked.bench.plots import draw

    terminal.note(f"Measuring: {section.value}")
    try:
        for table in _measure(section, stand, yardsticks=yardsticks):
            report.tables.append(table)
            for line in table_lines(table):
                terminal.emit(line)
            if table.plot and table.rows:
                caption = f"{report.setting['processor']}; {report.setting['effort']} run on {stand.device}"
                draw(table, table.plot, caption).savefig(out / f"{table.name}.png", dpi=120)
    except BrokenPipeError:
        raise
    except Exception as error:
        if (cause := explain(error)) is None:
            raise
        report.not_run[section.value] = cause
        terminal.note(f"{section.value} was not run: {cause}")
    (out / "bench.json").write_bytes(msgspec.json.format(msgspec.json.encode(report)))
    (out / "bench.txt").write_text("".join(f"{line}\n" for line in report_lines(report)), "utf-8")


def _measure(section: Section, stand: "Stand", *, yardsticks: bool) -> Iterator[Table]:
    from artunmasked.bench import features, floor, galleries, inputs, load, models, pipeline

    served = find_spec("pytriton") is not None
    match section:
        case Section.PIPELINE:
            paper = None
            if yardsticks and find_spec("torch"):
                from artunmasked_export.paper_pipeline import PaperPipeline

                paper = PaperPipeline().run
            return pipeline.measure(stand, served=served, paper=paper)
        case Section.LOAD:
            return load.measure(stand)
        case Section.FEATURES:
            return features.measure(stand, served=served)
        case Section.INPUTS:
            return inputs.measure(stand, served=served)
        case Section.GALLERIES:
            return galleries.measure(stand)
        case Section.MODELS | Section.FLOOR:
            subjects = []
            if yardsticks:
                from artunmasked_export.yardsticks import YARDSTICKS

                subjects = [each.subject(stand.bundle) for each in YARDSTICKS]
            return (models.measure if section is Section.MODELS else floor.measure)(stand, subjects)
