"""The log of `serve`: a line of JSON for each record, on stderr."""

import contextlib
import logging
import os
import queue
import threading
import time

from pythonjsonlogger.json import JsonFormatter

_MOST_WAITING = 10_000
_FLUSH_SECONDS = 2


class _Unblocking(logging.Handler):
    """Drops lines while nobody reads them, so that a stuck log collector cannot stop screening."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[bytes] = queue.Queue(_MOST_WAITING)
        threading.Thread(target=self._write, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(f"{self.format(record)}\n".encode())

    def flush(self) -> None:
        deadline = time.monotonic() + _FLUSH_SECONDS
        while self._lines.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.01)

    def _write(self) -> None:
        while line := self._lines.get():
            with contextlib.suppress(OSError):
                while line:
                    line = line[os.write(2, line) :]
            self._lines.task_done()


def log_as_json(level: str) -> None:
    """Write our records from `level` up, and other libraries' warnings."""
    handler = _Unblocking()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(JsonFormatter("{levelname}{name}{message}", style="{", rename_fields=names, timestamp="time"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("artunmasked").setLevel(level.upper())
