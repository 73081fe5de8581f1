"""How a report is laid out for people: the same sections and rows in the table as in the plots."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from artunmasked.evaluation.labels import Measure
from artunmasked.evaluation.report import Figures, Report


class Row(NamedTuple):
    name: str
    figures: Figures
    is_group: bool = False


def rows(report: Report) -> Iterator[Row]:
    """Yield each class, followed by its groups."""
    for kind, figures in report.classes.items():
        yield Row(kind, figures)
        yield from (Row(name, each, is_group=True) for name, each in report.groups[kind].items())


@dataclass(frozen=True)
class Section:
    """Measures that are read together, with their headings."""

    name: str
    title: str
    headings: dict[Measure, str]

    def rows(self, report: Report) -> list[Row]:
        """Return the rows that have any of the measures, and their sum if they span classes."""
        found = [row for row in rows(report) if self.headings.keys() & row.figures.rates.keys()]
        return [*found, Row("all", report.overall)] if sum(not row.is_group for row in found) > 1 else found


SECTIONS = (
    Section(
        "attribution",
        "Copies and imitations",
        {
            "flagged": "flagged",
            "right_work": "right work",
            "right_artist": "right artist",
            "right_relation": "right relation",
            "other_artist": "other artist",
        },
    ),
    Section(
        "false-matches",
        "Unrelated uploads",
        {"false_copy": "false copy", "false_imitation": "false imitation", "false_match": "either"},
    ),
    Section("accusations", "Human images", {"accused": "accused", "human_uncertain": "uncertain"}),
    Section(
        "catches", "Generated images", {"caught": "caught", "declared": "by metadata", "ai_uncertain": "uncertain"}
    ),
)
