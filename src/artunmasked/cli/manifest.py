"""Read a CSV that lists images, as spreadsheets save it."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from artunmasked.cli.errors import UsageError

_HEADINGS = {
    "path": ("path", "file", "filename", "filepath", "image", "imagepath", "imagefile"),
    "id": ("id", "workid", "uploadid"),
    "artist": ("artist", "artistname"),
    "uploader": ("uploader", "uploadername", "uploadedby"),
}
# Tab is first, so that a manifest of one column is not split at the commas in its file names.
_SEPARATORS = "\t,;|"
_LINES_ABOVE_HEADER = 30
_NOT_TEXT = re.compile("[\x00\udc80-\udcff]")
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+")


@dataclass(frozen=True)
class Row:
    """One listed file. `name` is its path from the manifest's folder, and `owner` its artist or uploader.

    `fields` are its cells in the further columns that were asked for, and `extra` all the rest.
    """

    line: int
    path: Path
    name: str
    id: str | None
    owner: str | None
    fields: dict[str, str]
    extra: dict[str, str]
    cell: str  # the path as it was typed


class Manifest:
    """A manifest whose `owner` column is `artist` or `uploader`. Its rows are streamed, as often as asked."""

    def __init__(self, file: Path, owner: str, fields: Mapping[str, tuple[str, ...]] | None = None) -> None:
        """`fields` are further columns to read, each with the `bare` headings that mean it here."""
        self.file = file
        self._owner = owner
        self._fields = [meaning for meaning in fields or () if meaning not in ("path", "id", owner)]
        known = (*_HEADINGS.items(), *(fields or {}).items())
        self._meanings = {spelling: meaning for meaning, spellings in known for spelling in spellings}
        if not file.is_file():
            raise UsageError(f"the manifest {file} {'is not a plain file' if file.exists() else 'does not exist'}")

    def error(self, line: int, cause: str) -> UsageError:
        return UsageError(f"{self.file}, line {line}: {cause}")

    def __iter__(self) -> Iterator[Row]:
        lines = self._lines()
        top = list(islice(lines, _LINES_ABOVE_HEADER + 1))
        start, separator = self._find_header(top)
        records = self._records(chain(top[start:], lines), separator, first_line=start + 1)
        line, cells = next(records)
        header = list(map(_heading, cells))
        columns = self._columns(header, line)
        for line, cells in records:
            if any(cell.strip() for cell in cells) and list(map(_heading, cells)) != header:
                yield self._row(line, cells, header, columns)

    def _lines(self) -> Iterator[str]:
        with self.file.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as text:
            for number, line in enumerate(text, 1):
                if _NOT_TEXT.search(line):
                    raise self.error(number, 'this is not UTF-8 text: save the manifest as "CSV UTF-8"')
                yield line

    def _find_header(self, top: list[str]) -> tuple[int, str]:
        """Return the index and the separator of the line that names a path column and most others that we know."""
        declared = re.match(r'"?sep=(.)', top[0], re.IGNORECASE) if top else None
        best, most = None, 0
        for index, line in enumerate(top):
            for separator in declared[1] if declared else _SEPARATORS:
                cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))
                known = {self._meanings.get(bare(cell)) for cell in cells} - {None}
                if "path" in known and len(known) > most:
                    best, most = (index, separator), len(known)
        if best is None:
            example = ",".join(["path", *(self._fields or (self._owner, "id"))])
            raise UsageError(f"{self.file} has no `path` column: begin it with a header such as {example}")
        return best

    def _records(self, lines: Iterator[str], separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
        reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), first_line
        try:
            for cells in reader:
                yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            raise self.error(line, f"a quotation mark is out of place or is never closed ({error})") from error

    def _columns(self, header: list[str], line: int) -> dict[str, int]:
        for heading in header:
            if heading and header.count(heading) > 1:
                raise self.error(line, f"two columns are called `{heading}`: rename one")
        columns = {}
        for meaning in ("path", "id", self._owner, *self._fields):
            synonyms = [heading for heading in header if self._meanings.get(bare(heading)) == meaning]
            found = [meaning] if meaning in header else synonyms
            if len(found) > 1:
                raise self.error(
                    line, f"`{found[0]}` and `{found[1]}` could both be the {meaning}: call one `{meaning}`"
                )
            if found:
                columns[meaning] = header.index(found[0])
        return columns

    def _row(self, line: int, cells: list[str], header: list[str], columns: dict[str, int]) -> Row:
        width = max(index for index, heading in enumerate(header) if heading) + 1
        if any(cell.strip() for cell in cells[width:]):
            raise self.error(line, "a cell lies beyond the last heading: name its column, or quote the text it is from")
        values = {index: _plain(cell) for index, cell in enumerate(cells) if cell.strip()}
        known = {meaning: values.pop(index) for meaning, index in columns.items() if index in values}
        if "path" not in known:
            raise self.error(line, "the path is empty: fill it in, or delete the row")
        for meaning in known.keys() & {"id", "work"}:
            if _ROUNDED_NUMBER.fullmatch(cell := known[meaning]):
                raise self.error(line, f"the {meaning} {cell} was rounded by a spreadsheet: format the column as text")
        path = self.locate(cells[columns["path"]])
        try:
            os.fsencode(path)
        except UnicodeEncodeError as error:
            raise self.error(line, f"this locale cannot spell the name {path}: set PYTHONUTF8=1") from error
        whole, folder = path.absolute(), self.file.absolute().parent
        name = (whole.relative_to(folder) if whole.is_relative_to(folder) else whole).as_posix()
        extra = {header[index]: value for index, value in values.items() if header[index]}
        fields = {meaning: known[meaning] for meaning in self._fields if meaning in known}
        return Row(line, path, name, known.get("id"), known.get(self._owner), fields, extra, known["path"])

    def locate(self, cell: str) -> Path:
        """Return the file that a cell names, though it was padded, or written on another operating system."""
        tidy = _plain(cell).replace("\\", "/")
        spellings = (
            cell,
            cell.strip().replace("\\", "/"),
            unicodedata.normalize("NFC", tidy),
            unicodedata.normalize("NFD", tidy),
        )
        paths = (self.file.parent / spelling for spelling in dict.fromkeys(spellings))
        return next(filter(os.path.lexists, paths), self.file.parent / tidy)


def _plain(cell: str) -> str:
    # Text pasted from the web has no-break spaces, which would make one artist look like two.
    return cell.replace("\xa0", " ").strip()


def _heading(cell: str) -> str:
    return " ".join(cell.lower().split())


def bare(word: str) -> str:
    """Return a word without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", word.lower())
