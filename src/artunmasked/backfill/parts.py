"""Screen one part of a backfill into its Parquet file."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from artunmasked.backfill import storage
from artunmasked.backfill.plan import Item, Output
from artunmasked.backfill.storage import S3Upload, StorageError
from artunmasked.columns import COLUMNS, cells
from artunmasked_client import ArtUnmaskedError, Result, Upload

_TYPES = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}
SCHEMA = pa.schema(
    (name, _TYPES[kind]) for name, kind in (COLUMNS | dict.fromkeys(("path", "uploader", "result"), str)).items()
)


class Screens(Protocol):
    def screen_many(self, images: Iterable[Upload]) -> Iterator[Result]: ...


@dataclass(frozen=True)
class Job:
    """All that a worker needs. It is pickled, so `open` is a function that gives the worker a screener of its own."""

    output: Output
    open: Callable[[], Screens]
    licensed: tuple[str, ...] = ()


def verdicts_in(output: Output, number: int) -> Counter[str]:
    """Count the verdicts of a finished part."""
    return Counter(_read(output.part(number), ["verdict"])["verdict"].to_pylist())


class Worker:
    """Screens the parts that Ray hands it. Running one twice writes the same file twice, and so repeats no row."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def __call__(self, task: dict[str, Any]) -> dict[str, str]:
        """Answer with the part's verdicts, or with why the job must stop: Ray would bury that in its tracebacks."""
        try:
            verdicts = self.screen(int(task["number"]), retry=bool(task["retry"]))
            return {"verdicts": json.dumps(verdicts), "failure": ""}
        except ArtUnmaskedError as error:
            return {"verdicts": "{}", "failure": _text(str(error))}

    def screen(self, number: int, *, retry: bool = False) -> Counter[str]:
        """Write a part. With `retry` it is there already, and only its failed rows are screened."""
        place, items = self._job.output.part(number), self._job.output.items(number)
        rows: list[dict[str, Any]] = _read(place).to_pylist() if retry else [{"verdict": "error"}] * len(items)
        if retry and [row["source"] for row in rows] != [item.source for item in items]:
            raise StorageError(f"{place} has been changed: delete it, and it will be screened again")
        wanted = [index for index, row in enumerate(rows) if row["verdict"] == "error"]
        results = self._screener.screen_many(self._upload(items[index]) for index in wanted)
        for index, result in zip(wanted, results, strict=True):
            whole = msgspec.json.encode(result).decode()
            given = {"path": _text(items[index].place), "uploader": items[index].uploader}
            rows[index] = cells(result) | given | {"result": whole}
        file = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(rows, SCHEMA), file, compression="zstd")
        storage.write(place, file.getvalue().to_pybytes())
        return Counter(row["verdict"] for row in rows)

    @cached_property
    def _screener(self) -> Screens:
        return self._job.open()

    def _upload(self, item: Item) -> Upload:
        kind = S3Upload if storage.is_s3(item.place) else Upload
        return kind(item.place, source=item.source, uploader=item.uploader, licensed=self._job.licensed)


def _read(place: str, columns: list[str] | None = None) -> pa.Table:
    try:
        return pq.ParquetFile(pa.BufferReader(storage.read(place))).read(columns)
    except (pa.ArrowException, OSError) as error:
        raise StorageError(f"{place} is damaged ({error}): delete it, and it will be screened again") from error


def _text(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
