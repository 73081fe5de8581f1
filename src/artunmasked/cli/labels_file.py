"""Read and write the CSV that says what each image of an evaluation really is."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from artunmasked.cli import terminal
from artunmasked.cli.inputs import Input
from artunmasked.cli.manifest import Manifest, Row, bare
from artunmasked.cli.results_format import FORMULA
from artunmasked.evaluation.labels import Label, comparable
from artunmasked_client import Upload

if TYPE_CHECKING:
    from artunmasked.gallery import Gallery

_COLUMNS = {
    "class": ("class", "label", "trueclass", "groundtruth"),
    "work": ("work", "workid", "sourcework", "sourceworkid"),
    "artist": ("artist", "artistname", "sourceartist"),
    "group": ("group", "edit", "generator"),
    "origin": ("origin",),
}
_WORDS = {
    "class": {"copy": "copy", "imitation": "imitation", "aigenerated": "ai_generated", "real": "real"}
    | {"ai": "ai_generated", "human": "real"},
    "origin": {"ai": "ai", "human": "human"},
}
# The apostrophe that keeps a spreadsheet from taking a name for a formula.
_GUARD = re.compile(FORMULA.pattern.replace("(?=", "'(?=", 1))


class LabelsFile:
    """A labels CSV, checked in full. `uploads` and `labels` are in the order of its rows."""

    def __init__(self, file: Path) -> None:
        self.manifest = Manifest(file, "uploader", _COLUMNS)
        self.uploads: list[Upload] = []
        self.labels: list[Label] = []
        self._lines: list[int] = []
        seen: dict[tuple[str, str | None, str | None], int] = {}
        ignored: dict[str, str] = {}
        for row in self.manifest:
            label = self._label(row)
            # Counted twice, it would narrow the intervals.
            if (first := seen.setdefault((row.name, row.owner, label.work), row.line)) != row.line:
                raise self.manifest.error(row.line, f"{row.name} is on line {first} too: delete one of them")
            self.uploads.append(Input(row.path, row.name, row).upload())
            self.labels.append(label)
            self._lines.append(row.line)
            ignored |= row.extra
        self.ignored_columns = list(ignored)

    def reconcile(self, gallery: "Gallery") -> None:
        """Refuse a label that the gallery could never bear out, and fill in the artists of the works."""
        wanted = {comparable(label.work) for label in self.labels if label.work}
        artists, by_work = set(), {}
        for work in gallery.works():
            artists.add(comparable(work.artist))
            if (name := comparable(work.id)) in wanted:
                by_work[name] = work.artist
        advice = f"`artunmasked gallery list {gallery.database.name}` shows what it has"
        for index, (line, label) in enumerate(zip(self._lines, self.labels, strict=True)):
            if label.work:
                if (artist := by_work.get(comparable(label.work))) is None:
                    missing = f"{len(wanted) - len(by_work):,} of the {terminal.counted(len(wanted), 'work')} named"
                    raise self.manifest.error(
                        line, f"the gallery has no work {label.work} (it lacks {missing}): {advice}"
                    )
                if label.artist and comparable(label.artist) != comparable(artist):
                    raise self.manifest.error(line, f"{label.work} is by {artist}, not by {label.artist}: {advice}")
                self.labels[index] = msgspec.structs.replace(label, artist=artist)
            elif label.derived and label.artist and comparable(label.artist) not in artists:
                raise self.manifest.error(line, f"the gallery has no work by {label.artist}: {advice}")

    def _label(self, row: Row) -> Label:
        cells: dict[str, Any] = {name: _GUARD.sub(r"\1", cell) for name, cell in row.fields.items()}
        if "class" not in cells:
            raise self.manifest.error(row.line, f"no class is given: fill in a `class` column with {_choices('class')}")
        for column, words in _WORDS.items():
            if column in cells:
                if bare(cells[column]) not in words:
                    raise self.manifest.error(row.line, f"{cells[column]} is no {column}: write {_choices(column)}")
                cells[column] = words[bare(cells[column])]
        try:
            return Label(kind=cells.pop("class"), **cells)
        except ValueError as error:
            raise self.manifest.error(row.line, str(error)) from error


def _choices(column: str) -> str:
    *others, last = dict.fromkeys(_WORDS[column].values())
    return f"{', '.join(others)} or {last}"


@contextmanager
def writing_labels(file: Path) -> Iterator[Callable[[str, Label], None]]:
    """Give the function that adds an image's path and label to a new file."""
    with file.open("x", encoding="utf-8-sig", newline="", buffering=1) as text:
        writer = csv.DictWriter(text, ["path", *_COLUMNS])
        writer.writeheader()

        def write(path: str, label: Label) -> None:
            cells = {name: FORMULA.sub(r"\1'", cell or "") for name, cell in msgspec.to_builtins(label).items()}
            writer.writerow({"path": path, **cells})

        yield write
