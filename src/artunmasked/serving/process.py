"""A running Triton, seen from outside: its output, its processes, and how to stop it."""

import contextlib
import logging
import os
import re
import signal
import subprocess
import sys
import threading
from collections import deque
from pathlib import Path

import psutil

from artunmasked.serving import keeper

_log = logging.getLogger(__name__)
_LINES_KEPT = 30
# Without a GPU, Triton complains of each part of CUDA that it does not need. It also announces our own SIGTERM.
_NOISE = re.compile(r"CudaDriverHelper|CUDA driver|pinned (system )?memory|^Signal \(15\) received")


class TritonProcess:
    """Triton under a keeper process, which removes `folder` when Triton ends."""

    def __init__(self, command: list[str], environment: dict[str, str], folder: Path) -> None:
        self._folder = folder
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, str(os.getpid()), str(folder), *command],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        self._watched: dict[psutil.Process, str] = {}
        self._last_lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self._reader = threading.Thread(target=self._read_output, name="triton-output", daemon=True)
        self._reader.start()

    @property
    def pid(self) -> int:
        """The root of the server's process tree."""
        return self._keeper.pid

    def mark_started(self) -> dict[psutil.Process, str]:
        """Return each process's model, which is empty for Triton itself. Pass its output to the log from here on."""
        with contextlib.suppress(psutil.NoSuchProcess):  # which `death` reports
            for triton in psutil.Process(self.pid).children():
                self._watched[triton] = ""
                self._watched |= {worker: _model_of(worker) for worker in triton.children()}
        return self._watched

    def death(self) -> str | None:
        """Say how Triton ended, if it has."""
        if self._keeper.poll() is None:
            return None
        status = self._keeper.returncode
        if 0 <= status <= 128:
            return f"Triton exited with status {status}"
        return f"Triton was ended by a signal ({signal.strsignal(abs(status) % 128)})"

    def last_output(self) -> str:
        """Return Triton's latest lines. Call it after `stop`, when they have all been read."""
        return "\n".join(self._last_lines)

    def stop(self, *, at_once: bool = False) -> None:
        """Stop Triton, and return when nothing of it is left."""
        if at_once:
            self._kill()
        self._keeper.terminate()
        self._keeper.wait()
        self._kill()  # this and the rest have work to do only if the keeper was itself killed
        self._reader.join(keeper.GRACE_SECONDS)
        keeper.remove_traces(self._folder)

    def _kill(self) -> None:
        for process in self._watched:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def _read_output(self) -> None:
        assert self._keeper.stdout is not None
        with self._keeper.stdout as output:
            for line in map(str.rstrip, output):
                notable = not _NOISE.search(line)
                if notable:
                    self._last_lines.append(line)
                # What is said while starting goes into the error, if there is one.
                _log.log(logging.WARNING if notable and self._watched else logging.DEBUG, "%s", line)


def _model_of(worker: psutil.Process) -> str:
    try:
        return Path(worker.cmdline()[1]).parts[-3]  # <repository>/<model>/<version>/model.py
    except (psutil.Error, IndexError):  # it has died already
        return "newest"
