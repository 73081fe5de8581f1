"""How results stand in a JSON Lines or CSV file, and how to tell from such a file what has been screened."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Protocol

from artunmasked.cli import terminal
from artunmasked.columns import COLUMNS, cells
from artunmasked_client import Result

# Where a spreadsheet may start a cell: at the start, or after a semicolon or line break in locales that split there.
FORMULA = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')


class Format(Protocol):
    header: str

    def row(self, result: Result) -> str:
        """Return a result's row, with its line break."""

    def written(self, source: str) -> str:
        """Return a source as `read` gives it back."""

    def records(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        """Yield the header and the rows, but not a last one that was cut short."""

    def read(self, record: bytes) -> tuple[str, str]:
        """Return a row's source and verdict, or raise `ValueError`."""


class JsonLines:
    header = ""

    def row(self, result: Result) -> str:
        return terminal.json_line(result) + "\n"

    def written(self, source: str) -> str:
        return source

    def records(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        return (line for line in lines if line.endswith(b"\n"))

    def read(self, record: bytes) -> tuple[str, str]:
        match json.loads(record):
            case {"source": str(source), "verdict": str(verdict)}:
                return source, verdict
        raise ValueError("not a result")


class Csv:
    # Without the byte-order mark, Excel reads names in the system's legacy encoding.
    header = "\ufeff" + ",".join(COLUMNS) + "\r\n"

    def row(self, result: Result) -> str:
        line = io.StringIO()
        csv.DictWriter(line, list(COLUMNS)).writerow({name: self._cell(cell) for name, cell in cells(result).items()})
        return line.getvalue()

    def written(self, source: str) -> str:
        return FORMULA.sub(r"\1'", source)

    def records(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        pieces, quotes = [], 0
        for line in lines:
            pieces.append(line)
            quotes += line.count(b'"')
            if quotes % 2 == 0 and line.endswith(b"\n"):  # any other line break is inside a cell
                yield b"".join(pieces)
                pieces = []

    def read(self, record: bytes) -> tuple[str, str]:
        try:
            row = dict(zip(COLUMNS, next(csv.reader([record.decode()])), strict=True))
        except csv.Error as error:
            raise ValueError(error) from error
        return row["source"], row["verdict"]

    def _cell(self, cell: object) -> object:
        if isinstance(cell, bool):
            return str(cell).lower()
        return self.written(cell) if isinstance(cell, str) else cell


FORMATS: dict[str, Format] = {".jsonl": JsonLines(), ".csv": Csv()}


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")
