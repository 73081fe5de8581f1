"""A running Triton, seen from outside: its output, whether all of it is alive, and how to stop it."""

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

    def mark_started(self) -> None:
        """Note which workers must stay alive, and pass Triton's output to the log from here on."""
        for triton in psutil.Process(self.pid).children():
            self._watched[triton] = "Triton"
            for worker in triton.children():
                with contextlib.suppress(psutil.Error):
                    # The first argument is <repository>/<model>/<version>/model.py.
                    self._watched[worker] = f"the {Path(worker.cmdline()[1]).parts[-3]} worker"

    def death(self) -> str | None:
        """Say what has died, if anything has. Triton itself goes on reporting health without a worker."""
        if self._keeper.poll() is None:
            return next((f"{name} (pid {p.pid}) died" for p, name in self._watched.items() if not _is_alive(p)), None)
        status = self._keeper.returncode
        if 0 <= status <= 128:
            return f"Triton exited with status {status}"
        return f"Triton was ended by a signal ({signal.strsignal(abs(status) % 128)})"

    def last_output(self) -> str:
        """Return Triton's latest lines. Call it after `stop`, when they have all been read."""
        return "\n".join(self._last_lines)

    def stop(self) -> None:
        """Stop Triton, and return when nothing of it is left."""
        self._keeper.terminate()
        self._keeper.wait()
        # The rest has work to do only if the keeper was itself killed.
        for process in self._watched:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._reader.join(keeper.GRACE_SECONDS)
        keeper.remove_traces(self._folder)

    def _read_output(self) -> None:
        assert self._keeper.stdout is not None
        with self._keeper.stdout as output:
            for line in map(str.rstrip, output):
                notable = not _NOISE.search(line)
                if notable:
                    self._last_lines.append(line)
                # What is said while starting goes into the error, if there is one.
                _log.log(logging.WARNING if notable and self._watched else logging.DEBUG, "%s", line)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
