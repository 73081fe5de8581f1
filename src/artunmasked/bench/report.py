"""What a run found. Every section speaks in tables, so that JSON, text and plots are each written once."""

import msgspec

Cell = str | int | float | None
Row = dict[str, Cell]


class Plot(msgspec.Struct, frozen=True):
    """Columns to draw against `x`, with a series for each value of the columns in `by`. Text along `x` makes bars."""

    x: str
    ys: tuple[str, ...]
    by: tuple[str, ...] = ()


class Table(msgspec.Struct, frozen=True, kw_only=True):
    """`notes` say how the figures were taken, and what they leave out."""

    name: str
    title: str
    rows: list[Row]
    notes: list[str] = []
    plot: Plot | None = None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))


class Report(msgspec.Struct, kw_only=True):
    """`not_run` gives the cause for each section that could not be measured."""

    setting: Row
    versions: dict[str, str]
    tables: list[Table] = []
    not_run: dict[str, str] = {}


def heading(column: str) -> str:
    """Return a column's name as people read it."""
    return column.replace("_", " ")
