"""What the workers tell the supervisor, as lines of JSON through a named pipe in the server's private folder.

Counters that the supervisor keeps outlive a restart of Triton. An event holds nothing of an image but its hash,
and no text of a caller's but a tidied id. So it is short enough for the pipe to keep it in one piece.
"""

import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path

import msgspec

from artunmasked_client.results import Relation, Verdict

_log = logging.getLogger(__name__)
_PIPE = "events"


class Began(msgspec.Struct, tag=True):
    """A worker has taken a batch. `request` is the id of its request, if it has only one."""

    pid: int
    model: str
    rows: int
    request: str
    at: float  # on the monotonic clock, which processes share


class Ended(msgspec.Struct, tag=True):
    pid: int
    at: float


class Answered(msgspec.Struct, tag=True):
    """A call has had its answer, or the code of an `error`."""

    model: str
    request: str
    error: str | None = None


class Screened(msgspec.Struct, tag=True, kw_only=True):
    """An upload has had its verdict. `best` is its best match, and `gallery` the works and the revision."""

    request: str
    sha256: str | None
    verdict: Verdict
    probability: float | None
    best: tuple[Relation, float] | None
    gallery: tuple[int, int] | None


Event = Began | Ended | Answered | Screened


def closed_mark(folder: Path, model: str) -> Path:
    """Return the file by which the supervisor tells a model to take no more calls."""
    return folder / f"{model}.closed"


class Reporter:
    """A worker's end of the pipe."""

    def __init__(self, folder: Path) -> None:
        self._pipe = os.open(folder / _PIPE, os.O_WRONLY)

    def send(self, event: Event) -> None:
        os.write(self._pipe, msgspec.json.encode(event) + b"\n")


class Receiver:
    """The supervisor's end, which hands each event on from a thread of its own."""

    def __init__(self, folder: Path, handle: Callable[[Event], None]) -> None:
        os.mkfifo(folder / _PIPE, 0o600)
        self._pipe = os.open(folder / _PIPE, os.O_RDWR)  # as a writer too, or it would end whenever it had none
        self._thread = threading.Thread(target=self._read, args=[handle], name="events", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Return once all that was sent has been handled."""
        os.write(self._pipe, b"\n")
        self._thread.join()

    def _read(self, handle: Callable[[Event], None]) -> None:
        decoder = msgspec.json.Decoder(Event)
        with os.fdopen(self._pipe, "rb") as lines:
            for line in iter(lines.readline, b"\n"):
                try:
                    handle(decoder.decode(line))
                except Exception:  # the workers would block on a pipe that nobody reads
                    _log.exception("cannot handle a worker's event")
