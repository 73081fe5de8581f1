"""`evaluate --against`: which verdicts are not those of an earlier run."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from artunmasked.cli import terminal
from artunmasked.cli.errors import UsageError
from artunmasked_client import Result

Known = TypeVar("Known")


class _Match(msgspec.Struct):
    work: str
    own: bool = False
    licensed: bool = False
    cleared: bool = False


class _Earlier(msgspec.Struct):
    """As much of a result as is compared, so that one from another release can be read."""

    source: str
    verdict: str
    sha256: str | None = None
    matches: list[_Match] = []

    @property
    def finding(self) -> "Finding":
        flagged = (match.work for match in self.matches if not (match.own or match.licensed or match.cleared))
        return Finding(self.verdict, next(flagged, None))


class Finding(msgspec.Struct, frozen=True):
    """A verdict, and the work that it rests on."""

    verdict: str
    work: str | None

    def __str__(self) -> str:
        return f"{self.verdict} of {self.work}" if self.work else self.verdict


class Change(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    label: object
    before: Finding
    after: Finding


class ChangedVerdicts:
    """An earlier run, read at once, since this one may overwrite it.

    Files are paired by their contents, so that they may have moved; and among equal files, by name and then in order.
    """

    def __init__(self, file: Path) -> None:
        self.changes: list[Change] = []
        self._file = file
        self._paired = self._unpaired = 0
        self._by_name: dict[tuple[str, str | None], deque[Finding]] = defaultdict(deque)
        self._by_contents: dict[str | None, set[Finding]] = defaultdict(set)
        self._readable: dict[str, Finding] = {}
        for earlier in _read(file):
            self._by_name[earlier.source, earlier.sha256].append(earlier.finding)
            if earlier.sha256:
                self._by_contents[earlier.sha256].add(earlier.finding)
                self._readable[earlier.source] = earlier.finding
        if not self._by_name:
            raise UsageError(f"{file} has no results to compare with")

    def watching(self, pairs: Iterable[tuple[Known, Result]]) -> Iterator[tuple[Known, Result]]:
        """Pass labels and results on, and note the changes."""
        for label, result in pairs:
            after = Finding(result.verdict, next((match.work for match in result.matches if match.flagged), None))
            before = self._before(result)
            self._paired += before is not None
            self._unpaired += before is None
            if before is not None and before != after:
                self.changes.append(Change(source=result.source, label=label, before=before, after=after))
            yield label, result

    def lines(self) -> Iterator[str]:
        yield terminal.printable(f"Against {self._file}, {len(self.changes):,} of {self._paired:,} verdicts changed.")
        for change in self.changes:
            yield terminal.printable(f"  {change.source}: {change.before} -> {change.after}")
        if self._unpaired:
            yield f"It has no result for {terminal.counted(self._unpaired, 'file')}."

    def _before(self, result: Result) -> Finding | None:
        # An error has no hash, on either side, so only its name can pair it.
        if same := self._by_name.get((result.source, result.sha256)) or self._by_name.get((result.source, None)):
            return same.popleft()
        if result.sha256 is None:
            return self._readable.get(result.source)
        moved = self._by_contents.get(result.sha256, set())
        return next(iter(moved)) if len(moved) == 1 else None


def _read(file: Path) -> Iterator[_Earlier]:
    with file.open("rb") as start:
        encoding = json.detect_encoding(start.read(4))  # PowerShell redirects output as UTF-16
    with file.open(encoding=encoding, errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
                yield msgspec.convert(row.get("result", row) if isinstance(row, dict) else row, _Earlier)
            except (ValueError, RecursionError, msgspec.ValidationError) as error:
                raise UsageError(
                    f"{file}, line {number}: this is not a result ({error}). "
                    "--against takes an evaluation's results.jsonl, or the output of `screen --json`"
                ) from error
