"""Whether a worker is alive and getting on with its work. Triton reports health either way."""

import time
from dataclasses import dataclass

import psutil

from artunmasked.serving.events import Began
from artunmasked.serving.metrics import Cause

LOOK_SECONDS = 0.2
_GONE = (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
_STOPPED_SECONDS = 2
_STALLED_SECONDS = 10
_WAITING_SECONDS = 90  # for one that uses the gallery, where a wait for a lock may last a minute


@dataclass(frozen=True)
class Fault:
    """Why Triton has to be replaced. `batch` is what the worker at fault was holding."""

    cause: Cause
    text: str
    batch: Began | None = None


class Vitals:
    """One process, looked at every `LOOK_SECONDS`. Looks are counted, since the clock runs on in a paused machine."""

    def __init__(self, process: psutil.Process, name: str, *, longest: float, waits: bool) -> None:
        """`longest` is the seconds allowed for a batch. One that `waits` calls the networks and the gallery."""
        self.process, self._waits = process, waits
        self._name, self._longest = f"{name} (pid {process.pid})", longest
        self._cpu = 0.0
        self._stopped = self._stalled = 0

    def is_alive(self) -> bool:
        return self._state()[0] not in _GONE

    def look(self, batch: Began | None, *, networks_work: bool) -> Fault | None:
        status, cpu = self._state()
        if status in _GONE:
            return Fault("died", f"{self._name} died", batch)
        working = cpu != self._cpu or status == psutil.STATUS_RUNNING or (self._waits and networks_work)
        self._cpu = cpu
        self._stopped = self._stopped + 1 if status == psutil.STATUS_STOPPED else 0
        self._stalled = 0 if working or batch is None else self._stalled + 1
        if self._stopped * LOOK_SECONDS >= _STOPPED_SECONDS:
            return Fault("hung", f"{self._name} is stopped")
        if self._stalled * LOOK_SECONDS >= (_WAITING_SECONDS if self._waits else _STALLED_SECONDS):
            return Fault("hung", f"{self._name} holds a batch and does nothing", batch)
        if batch is not None and time.monotonic() - batch.at > self._longest:
            return Fault("hung", f"{self._name} has held a batch for over {self._longest:g} s", batch)
        return None

    def _state(self) -> tuple[str, float]:
        try:
            with self.process.oneshot():
                return self.process.status(), sum(self.process.cpu_times()[:2])
        except psutil.NoSuchProcess:
            return psutil.STATUS_DEAD, 0
