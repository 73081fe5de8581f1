"""Show an evaluation to a person."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from artunmasked.cli.terminal import counted, printable
from artunmasked.evaluation import roc
from artunmasked.evaluation.rates import CONFIDENCE
from artunmasked.evaluation.report import BUDGETS, FEWEST_FOR_AUC, Report
from artunmasked.evaluation.sections import SECTIONS, Row, Section, rows


def report_lines(report: Report) -> Iterator[str]:
    """Yield the report's tables, a line at a time."""
    verdicts = [(row, [f"{count:,}" for count in row.figures.verdicts.values()]) for row in rows(report)]
    counted_rows = [(row, [f"{row.figures.files:,}", *cells]) for row, cells in verdicts]
    yield from _table("Verdicts", ["N", *report.overall.verdicts], counted_rows)
    for section in SECTIONS:
        yield from _section(report, section)
    yield from _ranking(report)
    yield f"In brackets: {CONFIDENCE:.0%} intervals."
    if report.failures:
        yield ""
        yield f"{counted(len(report.failures), 'file')} could not be screened, and so went into no rate:"
        yield from (printable(f"  {each.source}: {each.error.message}") for each in report.failures if each.error)


def _section(report: Report, section: Section) -> Iterator[str]:
    body = []
    for row in section.rows(report):
        rates = [row.figures.rates.get(measure) for measure in section.headings]
        body.append((row, [f"{max(rate.total for rate in rates if rate):,}", *(str(rate or "-") for rate in rates)]))
    return _table(section.title, ["N", *section.headings.values()], body)


def _ranking(report: Report) -> Iterator[str]:
    detection = report.detection
    if not (detection.human or detection.generated or detection.not_judged):
        return
    ranked = [(row, [str(row.figures.auc)]) for row in (*rows(report), Row("all", report.overall)) if row.figures.auc]
    yield from _table("Ranking by probability", ["AUC"], ranked)
    yield (
        f"Ranked {detection.human:,} human and {counted(detection.generated, 'generated image')}"
        + (f"; {detection.not_judged:,} more could not be judged." if detection.not_judged else ".")
    )
    if not ranked:
        yield f"An AUC needs {FEWEST_FOR_AUC} of each."
        return
    points = {point.budget: point for point in detection.operating_points}
    for budget in BUDGETS:
        lacking = f"not measured, since it needs {roc.humans_needed(budget):,} human images"
        found = f"{point.caught}, above a probability of {point.above}" if (point := points.get(budget)) else lacking
        yield f"Caught at {100 * budget:g}% accused: {found}."


def _table(title: str, headings: Sequence[str], body: list[tuple[Row, list[str]]]) -> Iterator[str]:
    if not body:
        return
    lines = [[title.upper(), *(heading.upper() for heading in headings)]]
    lines += [["  " * row.is_group + printable(row.name), *cells] for row, cells in body]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for name, *cells in lines:
        yield "  ".join([name + " " * (widths[0] - cell_len(name)), *map(str.rjust, cells, widths[1:])])
    yield ""
