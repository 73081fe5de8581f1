"""Divide a backfill into parts once, so that each row has one place however often its part is run.

The output folder holds `part-N.parquet` for each finished part. Under `_plan/`, which readers of Parquet pass over for
its underscore, `N.json` lists that part's inputs, and `plan.json`, written last, says that the list is complete.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import msgspec

from artunmasked.backfill import storage
from artunmasked.backfill.storage import StorageError

_PART = re.compile(r"part-(\d+)\.parquet")


class Item(NamedTuple):
    """One input: what its row calls it, where it is, and who uploaded it."""

    source: str
    place: str
    uploader: str | None


class _Summary(msgspec.Struct):
    job: str
    parts: int
    rows: int


@dataclass(frozen=True)
class Output:
    """The folder or S3 prefix of one backfill."""

    place: str

    def part(self, number: int) -> str:
        return storage.below(self.place, f"part-{number:07}.parquet")

    def items(self, number: int) -> list[Item]:
        return [Item(*item) for item in json.loads(storage.read(self._planned(f"{number}.json")))]

    def finished(self) -> set[int]:
        """Return the numbers of the parts that are there. Refuse a folder that is in use for anything else."""
        names = [name for name in storage.names_in(self.place) if not name.startswith((".", "_"))]
        if stranger := next((name for name in names if not _PART.fullmatch(name)), None):
            raise StorageError(f"{self.place} holds other files, such as {stranger}: name a new folder for --out")
        return {int(found[1]) for name in names if (found := _PART.fullmatch(name))}

    def plan(self, job: str, items: Iterable[Item], part_rows: int) -> tuple[int, int]:
        """Return the numbers of parts and of rows. Once a part is finished, the plan stands and `items` go unread."""
        if self.finished():
            summary = self._summary()
            if summary is None or summary.job != job:
                raise StorageError(f"{self.place} holds a backfill with other inputs or options: name a new folder")
            return summary.parts, summary.rows
        summary, rest = _Summary(job, 0, 0), iter(items)
        while part := list(islice(rest, part_rows)):
            # The standard library's JSON can carry the bytes of a file name that are not UTF-8.
            storage.write(self._planned(f"{summary.parts}.json"), json.dumps(part).encode())
            summary.parts, summary.rows = summary.parts + 1, summary.rows + len(part)
        if summary.rows:
            storage.write(self._planned("plan.json"), msgspec.json.encode(summary))
        return summary.parts, summary.rows

    def _summary(self) -> _Summary | None:
        if "plan.json" not in storage.names_in(self._planned("")):
            return None
        return msgspec.json.decode(storage.read(self._planned("plan.json")), type=_Summary)

    def _planned(self, name: str) -> str:
        return storage.below(self.place, f"_plan/{name}")
