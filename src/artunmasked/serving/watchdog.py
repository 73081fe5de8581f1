"""Keep a Triton serving: notice when a part of it dies or hangs, and replace it.

All of Triton is replaced, not one model. When a model is reloaded, the calls in its old queue fail at one a second
and Triton keeps its threads (seen in 2.51). After a restart every call in flight has failed at once, to be sent
again, and Triton's port is closed for exactly as long as it cannot serve.
"""

import dataclasses
import logging
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from msgspec.structs import replace

from artunmasked.bundle import Bundle
from artunmasked.serving.errors import ServeError
from artunmasked.serving.monitor import Monitor
from artunmasked.serving.run import Plan, Run
from artunmasked.serving.vitals import LOOK_SECONDS, Fault
from artunmasked_client import ArtUnmaskedError, BusyError, DeadlineError

_log = logging.getLogger(__name__)
_FIRST_PROBE_SECONDS = 120
_PROBE_SECONDS = 30
_IDLE_SECONDS = 15  # a server that has given no verdict for this long is sent a probe
_UNREADY_SECONDS = 2  # or this long, while it is not ready
_PAUSES = (0, 1, 2, 4, 8)  # seconds before each restart in a row that leads to no verdict. Then we give up
_HELD_KEPT = 100


class Watchdog:
    """Owns the current run, from `start` until `stop` or until restarts no longer help."""

    def __init__(self) -> None:
        self.monitor = Monitor(self.why_unready)
        self.death: str | None = None
        self._down: str | None = "starting"
        self._draining = False
        self._unanswered_since: float | None = None
        self._stopping = threading.Event()
        self.ended = threading.Event()  # not `join` or `is_alive`: cut by a signal, they take a thread for finished
        self._held: deque[tuple[str, str]] = deque(maxlen=_HELD_KEPT)

    def start(self, plan: Plan) -> None:
        """Return once an image has been screened, or raise `ServeError`."""
        self._plan = plan
        self._launch(first=True)
        self._down = None
        threading.Thread(target=self._keep, name="watchdog", daemon=True).start()

    def why_unready(self) -> str | None:
        if self._draining:
            return "shutting down"
        if self._down is not None:
            return self._down
        activity = self.run.activity
        if activity.gallery_fails:
            return "the gallery cannot be read"
        if activity.screened_at < (self._unanswered_since or 0):
            return "screening gives no answer"
        return None

    def withdraw(self) -> None:
        """Stop being ready, for good."""
        self._draining = True

    def stop(self) -> None:
        """Drain, and return when nothing is left."""
        self.withdraw()
        self._stopping.set()
        self.ended.wait()

    def _launch(self, *, first: bool = False) -> None:
        self.run = run = Run(self._plan, self.monitor)
        try:
            run.wait_until_loaded(self._stopping)
            if first:
                run.probe(_FIRST_PROBE_SECONDS, retries=5)  # which also warms each step up
                while run.activity.screened_at < 0:
                    time.sleep(0.01)  # the worker's report is on its way
        except BaseException as error:
            run.stop(at_once=True)
            if isinstance(error, ArtUnmaskedError):
                raise ServeError(f"the server did not start: {error}\n{run.process.last_output()}".strip()) from error
            raise

    def _keep(self) -> None:
        try:
            pauses = list(_PAUSES)
            while (fault := self._serve()) is not None:
                if self.run.activity.screened_at > 0:
                    pauses = list(_PAUSES)
                if not self._replace(fault, pauses):
                    return
        except Exception as error:
            self.death = self._down = str(error)
            _log.error("giving up", exc_info=not isinstance(error, ArtUnmaskedError), extra={"reason": self.death})
        finally:
            self.ended.set()

    def _serve(self) -> Fault | None:
        """Watch the run until it has a fault or is to stop, and then end it."""
        fault: Fault | None = None
        with ThreadPoolExecutor(1, "probe") as prober:
            try:
                if (fault := self._watch(prober)) is None:
                    self.run.drain()
                else:
                    self._down = f"restarting, since {fault.text}"
            finally:
                self.run.stop(at_once=fault is not None)
        return fault

    def _watch(self, prober: ThreadPoolExecutor) -> Fault | None:
        run, probed_at = self.run, -float(_IDLE_SECONDS)
        probe: Future[Fault | None] | None = None
        while (fault := run.look()) is None:
            if probe is not None and probe.done():
                if (fault := probe.result()) is not None:
                    return run.look() or fault  # a death is the better explanation
                probe, probed_at = None, time.monotonic()
            interval = _IDLE_SECONDS if self.why_unready() is None else _UNREADY_SECONDS
            if probe is None and time.monotonic() - max(probed_at, run.activity.screened_at) > interval:
                probe = prober.submit(self._probe, run)
            if self._stopping.wait(LOOK_SECONDS):
                return None
        return fault

    def _probe(self, run: Run) -> Fault | None:
        """Catch what no process shows: a fault in Triton itself, in a native backend or in a device."""
        start, activity = time.monotonic(), run.activity
        try:
            run.probe(_PROBE_SECONDS)
        except DeadlineError:
            self._unanswered_since = start
            if activity.heard_at < start and not activity.batches:  # a worker that has a batch has its own limits
                return Fault("probe", f"Triton gave no worker any work for {_PROBE_SECONDS} s")
        except ArtUnmaskedError as error:
            if error.code not in (BusyError.code, "gallery"):  # no restart mends these
                return Fault("probe", f"a probe failed: {error}")
        return None

    def _replace(self, fault: Fault, pauses: list[int]) -> bool:
        """Start another run, using up `pauses`. Return False if we were stopped first."""
        reason, batch = fault.text, fault.batch
        self.monitor.metrics.restarts.labels(fault.cause).inc()
        _log.error("restarting", extra={"reason": reason, "request_id": batch.request if batch else ""})
        if batch is not None and batch.request not in ("", self.monitor.probe):
            self._suspect(batch.model, batch.request)
        bundle = self._plan.bundle
        while pauses:
            if self._stopping.wait(pauses.pop(0)):
                return False
            if Bundle.open(self._plan.settings.bundle).manifest != bundle.manifest:
                raise ServeError(f"{reason}, and {bundle.folder} now holds another bundle")
            try:
                self._launch()
            except ServeError as error:
                if self._stopping.is_set():
                    return False
                reason = str(error)
                _log.error("the restart failed", extra={"reason": reason})
            else:
                self._down = None
                _log.warning("restarted")
                return True
        raise ServeError(f"{len(_PAUSES)} restarts in a row did not help: {reason}")

    def _suspect(self, model: str, request: str) -> None:
        """A call that twice takes the same model down is refused from then on, or its retries would do so again."""
        self._held.append((model, request))
        barred = sorted({held[1] for held in self._held if self._held.count(held) > 1})
        self._plan = dataclasses.replace(self._plan, settings=replace(self._plan.settings, barred=barred))
