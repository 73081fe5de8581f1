"""Read Triton's traces, which alone know when a call arrived and how long it waited in each queue.

Triton writes each call's trace to a file of its own. They hold times and ids, and no tensors.
"""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from artunmasked_client.request_ids import tidy

_WRITING_SECONDS = 10  # a file that is older, and still cannot be read, never will be


@dataclass(frozen=True)
class Step:
    """The seconds that a request spent waiting for a model, and then in its batch."""

    queue: float
    compute: float


@dataclass(frozen=True)
class Trace:
    """One call, from its arrival to its answer."""

    model: str
    request: str
    seconds: float
    steps: dict[str, Step]


class _Stamp(msgspec.Struct):
    name: str
    ns: int


class _Entry(msgspec.Struct):
    id: int
    model_name: str = ""
    request_id: str = ""
    parent_id: int = 0
    timestamps: list[_Stamp] = []


def take_traces(folder: Path) -> Iterator[Trace]:
    """Yield the traces that have been written since the last time, and remove their files."""
    with contextlib.suppress(FileNotFoundError):  # the folder goes when Triton does
        for file in list(folder.iterdir()):
            try:
                yield from _traces(msgspec.json.decode(file.read_bytes(), type=list[_Entry]))
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                if time.time() - file.stat().st_mtime < _WRITING_SECONDS:
                    continue
            file.unlink()


def _traces(entries: list[_Entry]) -> Iterator[Trace]:
    times: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for entry in entries:
        times[entry.id] |= {stamp.name: stamp.ns / 1e9 for stamp in entry.timestamps}
    requests = [entry for entry in entries if entry.model_name]
    for call in (request for request in requests if not request.parent_id):
        steps = {}
        for step in (request for request in requests if call.id in (request.id, request.parent_id)):
            with contextlib.suppress(KeyError):  # an ensemble computes nothing, nor does a request that was dropped
                at = times[step.id]
                steps[step.model_name] = Step(
                    queue=at["COMPUTE_START"] - at["QUEUE_START"], compute=at["COMPUTE_END"] - at["COMPUTE_START"]
                )
        # The handler that takes a call has been waiting for it since long before.
        if own := [at for name, at in times[call.id].items() if name != "GRPC_WAITREAD_START"]:
            yield Trace(call.model_name, tidy(call.request_id), max(own) - min(own), steps)
