"""Run Triton, and leave nothing of it behind however the supervisor ends.

A supervisor that is killed cannot clean up, so this small process does. It is run by its path, and imports the
standard library alone:

    python keeper.py SUPERVISOR_PID FOLDER COMMAND...

Its exit status is Triton's, or 128 plus the signal that ended Triton.
"""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.1
GRACE_SECONDS = 5


def die_with_parent() -> None:
    """Have the kernel kill this process when the thread that started it ends."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def _lead_a_group() -> None:
    os.setpgrp()
    die_with_parent()


def remove_traces(folder: Path) -> None:
    """Remove a server's folder, and the shared memory that is named after it."""
    for region in Path("/dev/shm").glob(f"{folder.name}*"):
        if region.is_file():
            region.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


def keep(supervisor: int, command: list[str]) -> int:
    """Run a command until it ends, the supervisor ends or a signal comes. Then end all that it started."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    # Triton's orphaned workers become our children, so that we can wait until they have gone.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Ctrl-C, or a kill of the supervisor's whole group, must leave us to do our work. Groups, not sessions: Linux
    # shares the CPU out by session, so a new one would escape the priority that the supervisor was given.
    os.setpgrp()
    triton = subprocess.Popen(command, preexec_fn=_lead_a_group)
    while triton.poll() is None and os.getppid() == supervisor and not signals:
        time.sleep(_POLL_SECONDS)
    triton.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        triton.wait(GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(triton.pid, signal.SIGKILL)
    status = triton.wait()
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-triton.pid, 0)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    try:
        sys.exit(keep(int(sys.argv[1]), sys.argv[3:]))
    finally:
        remove_traces(Path(sys.argv[2]))
