"""Show what `artunmasked bench` found to a person."""

import textwrap
from collections.abc import Iterator

from artunmasked.bench.report import Cell, Report, Table, heading
from artunmasked.cli.terminal import printable

_NOTE_WIDTH = 118


def setting_lines(report: Report) -> Iterator[str]:
    yield from (printable(f"{heading(name)}: {_shown(value)}") for name, value in report.setting.items())
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    yield from textwrap.wrap(f"versions: {versions}", _NOTE_WIDTH, subsequent_indent="  ")


def table_lines(table: Table) -> Iterator[str]:
    yield from ("", table.title.upper())
    columns = []
    for name in table.columns:
        cells = [heading(name), *(_shown(row.get(name)) for row in table.rows)]
        align = str.ljust if any(isinstance(row.get(name), str) for row in table.rows) else str.rjust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    yield from (printable("  ".join(line).rstrip()) for line in zip(*columns, strict=True))
    for note in table.notes:
        yield from textwrap.wrap(note, _NOTE_WIDTH)


def report_lines(report: Report) -> Iterator[str]:
    yield from setting_lines(report)
    for table in report.tables:
        yield from table_lines(table)
    for section, cause in report.not_run.items():
        yield from ("", printable(f"{section} was not run: {cause}"))


def _shown(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 99.95 else f"{cell:#.3g}"
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell
