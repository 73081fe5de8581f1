"""Write results to the file that `--out` names."""

import csv
import io
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from artunmasked.cli import terminal
from artunmasked.cli.errors import UsageError
from artunmasked_client import Result

_COLUMNS = (
    *("source", "verdict", "ai_label", "ai_probability", "ai_basis"),
    *("work", "artist", "relation", "score", "own", "licensed", "cleared", "matches"),
    *("error_code", "error_message", "sha256", "bundle", "policy", "gallery"),
)
# Where a spreadsheet may start a cell: at the start, or after a semicolon or line break in locales that split there.
FORMULA = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')


def _json_row(result: Result) -> str:
    return terminal.json_line(result) + "\n"


def _csv_row(result: Result) -> str:
    cells: dict[str, object] = {"source": result.source, "verdict": result.verdict, "sha256": result.sha256}
    if result.ai:
        cells |= {"ai_label": result.ai.label, "ai_probability": result.ai.probability, "ai_basis": result.ai.basis}
    if result.matches:
        best = max(result.matches, key=lambda match: match.flagged)  # the one that set the verdict, if any did
        cells |= {"work": best.work, "artist": best.artist, "relation": best.relation, "score": best.score}
        cells |= {name: str(getattr(best, name)).lower() for name in ("own", "licensed", "cleared")}
    if result.error:
        cells |= {"error_code": result.error.code, "error_message": result.error.message}
    else:
        cells |= {"matches": len(result.matches)}
    if versions := result.versions:
        cells |= {"bundle": versions.bundle, "policy": versions.policy, "gallery": versions.gallery}
    inert = {name: FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell for name, cell in cells.items()}
    line = io.StringIO()
    csv.DictWriter(line, _COLUMNS).writerow(inert)
    return line.getvalue()


# Without the byte-order mark, Excel reads names in the system's legacy encoding.
_FORMATS = {".jsonl": ("", _json_row), ".csv": ("\ufeff" + ",".join(_COLUMNS) + "\r\n", _csv_row)}


class ResultsFile:
    """A file that is known to be writable, and that is left as it was until an image has really been screened."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in _FORMATS:
            raise UsageError(f"cannot tell the format of {path}: --out takes a name that ends in .jsonl or .csv")
        self._path = path
        self._header, self._row = _FORMATS[path.suffix.lower()]
        self._file: IO[bytes] | None = None
        with self._explained():
            if not path.exists():
                tempfile.TemporaryFile(dir=path.parent).close()
            elif path.is_file() or path.is_dir():
                with path.open("r+b") as earlier:
                    if b"\0" in earlier.read(1024):
                        raise UsageError(f"{path} is not a text file, and may be an image: choose another for --out")

    @contextmanager
    def writing(self) -> Iterator[Callable[[Result], None]]:
        """Give the function that writes a result."""
        # Bad files can be refused before it turns out that no server is there, so leading errors are held back.
        with tempfile.SpooledTemporaryFile(max_size=2**20) as held:
            held.write(self._header.encode())
            try:
                yield lambda result: self._write(held, self._row(result), now=result.error is None)
                self._write(held, "", now=True)
            finally:
                with self._explained():
                    if self._file is not None:
                        self._file.close()

    def _write(self, held: IO[bytes], row: str, *, now: bool) -> None:
        with self._explained():
            if now and self._file is None:
                self._file = self._path.open("wb")
                held.seek(0)
                shutil.copyfileobj(held, self._file)
            target = self._file or held
            target.write(row.encode("utf-8", "backslashreplace"))
            target.flush()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"cannot write the results to {self._path}: {error.strerror}") from error
