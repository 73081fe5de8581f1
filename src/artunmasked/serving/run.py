"""One run of Triton, from its launch until it is drained or replaced."""

import asyncio
import contextlib
import io
import re
import secrets
import tempfile
import threading
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from msgspec.structs import replace
from PIL import Image
from tritonclient.grpc import InferenceServerException

from artunmasked.bundle import Bundle
from artunmasked.serving import keeper, ports
from artunmasked.serving.activity import Activity
from artunmasked.serving.endpoint import Endpoint
from artunmasked.serving.errors import ServeError
from artunmasked.serving.events import Receiver, closed_mark
from artunmasked.serving.installation import TRACES, Installation
from artunmasked.serving.monitor import Monitor
from artunmasked.serving.process import TritonProcess
from artunmasked.serving.queues import Queues
from artunmasked.serving.repository import CALL_NETWORKS, write_repository
from artunmasked.serving.settings import MAX_SECONDS, MAX_WAITING, Settings
from artunmasked.serving.traces import take_traces
from artunmasked.serving.vitals import Fault, Vitals
from artunmasked.serving.worker_python import mirror_this_python
from artunmasked_client import Upload, request_id
from artunmasked_client.caller import Caller
from artunmasked_client.connection import key_header, open_channel

_POLL_SECONDS = 0.05
_START_SECONDS = 600
_BATCH_SECONDS = 300  # unless a model's configuration says otherwise
_DRAIN_SECONDS = 40
_QUIET_LOOKS = 5  # between two steps an upload is in no queue and with no worker


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that a run is started from."""

    installation: Installation
    bundle: Bundle
    settings: Settings
    endpoint: Endpoint
    native_backend: str | None
    secrets: dict[str, str]


class Run:
    """Making one launches Triton, or raises `ServeError`. It has to be stopped."""

    def __init__(self, plan: Plan, monitor: Monitor) -> None:
        self._endpoint, self._monitor = plan.endpoint, monitor
        self.activity = Activity(monitor)
        self._vitals: list[Vitals] = []
        temporary = tempfile.gettempdir()
        # Triton starts its workers through a shell, without quoting their paths.
        parent = Path(temporary if re.fullmatch(r"[\w/.-]+", temporary, re.ASCII) else "/tmp")
        self._folder = parent / f"artunmasked-{secrets.token_hex(8)}"
        try:
            with contextlib.ExitStack() as undo:
                self._folder.mkdir(mode=0o700)
                undo.callback(keeper.remove_traces, self._folder)
                undo.enter_context(contextlib.closing(Receiver(self._folder, self.activity.note)))
                self.process = self._launch(plan)
                self._undo = undo.pop_all()
        except OSError as error:
            raise ServeError(f"cannot set the server up in {self._folder}: {error.strerror}") from error

    def wait_until_loaded(self, stopping: threading.Event) -> None:
        """Raise `ServeError` if Triton does not load, or `stopping` is set first."""
        deadline, credentials = time.monotonic() + _START_SECONDS, self._endpoint.credentials
        with open_channel(self._endpoint.address, credentials) as triton:
            while (death := self.process.death()) is None and time.monotonic() < deadline:
                with contextlib.suppress(InferenceServerException):
                    # By name, since another server may have taken the port after we checked it.
                    if triton.get_server_metadata(key_header(credentials), client_timeout=1).name == self._folder.name:
                        return self._watch_workers()
                if stopping.wait(_POLL_SECONDS):
                    raise ServeError("it was stopped while loading")
        raise ServeError(death or f"Triton was still loading after {_START_SECONDS} seconds")

    def probe(self, timeout: float, retries: int = 0) -> None:
        """Send real work through every step of screening, and raise what a caller would see."""
        caller = Caller(str(self._endpoint.address), self._endpoint.credentials, timeout=timeout, retries=retries)
        with contextlib.closing(caller), request_id(self._monitor.probe):
            asyncio.run(caller.screen(Upload(_probe_image())))

    def look(self) -> Fault | None:
        """Take the latest traces, and say what has died or hung, if anything has."""
        for trace in take_traces(self._folder / TRACES):
            self._monitor.traced(trace)
        if (death := self.process.death()) is not None:
            return Fault("died", death)
        batches = dict(self.activity.batches)
        networks_work = any(batch.model not in (*CALL_NETWORKS, "intake") for batch in batches.values())
        faults = [vitals.look(batches.get(vitals.process.pid), networks_work=networks_work) for vitals in self._vitals]
        return next(filter(None, faults), None)

    def drain(self) -> None:
        """Let the calls that have arrived finish, and refuse later ones. Triton's own stop would fail them midway."""
        deadline, quiet, begun = time.monotonic() + _DRAIN_SECONDS, 0, self.activity.begun
        with contextlib.closing(Queues(self._monitor.triton_metrics)) as queues:
            waiting = queues.lengths()
            # Each instance may hold one more, that has left the queue and is yet to be reported.
            last = {
                model: begun[model] + waiting.get(model, 0) + config.instance_group[0].count
                for model, config in self._configs.items()
                if MAX_WAITING in config.parameters
            }
            while quiet < _QUIET_LOOKS and time.monotonic() < deadline and self._is_whole():
                closed = {model for model, count in last.items() if begun[model] >= count}
                for model in closed:
                    closed_mark(self._folder, model).touch()
                queued = any(length for model, length in queues.lengths().items() if model not in closed)
                quiet = 0 if queued or self.activity.batches else quiet + 1
                time.sleep(_POLL_SECONDS)

    def stop(self, *, at_once: bool = False) -> None:
        """Return when nothing of this run is left."""
        with self._undo:
            self.process.stop(at_once=at_once)

    def _launch(self, plan: Plan) -> TritonProcess:
        folder, metrics_port = self._folder, ports.free_port(beside=plan.endpoint.port)
        self._monitor.triton_metrics = f"{ports.HOST}:{metrics_port}"
        settings = replace(plan.settings, metrics=self._monitor.triton_metrics, run=folder)
        self._configs = write_repository(folder / "models", plan.bundle.manifest, settings)
        plan.installation.link_backends(folder / "backends", plan.native_backend)
        command = plan.installation.prepare(folder, plan.endpoint, metrics_port, gpu=settings.device == "cuda")
        environment = plan.installation.environment(mirror_this_python(folder / "python")) | plan.secrets
        return TritonProcess(command, environment, folder)

    def _watch_workers(self) -> None:
        for process, model in self.process.mark_started().items():
            parameters = self._configs[model].parameters if model in self._configs else {}
            longest = float(parameters[MAX_SECONDS].string_value) if MAX_SECONDS in parameters else _BATCH_SECONDS
            name = f"the {model} worker" if model else "Triton"
            self._vitals.append(Vitals(process, name, longest=longest, waits=model in CALL_NETWORKS))

    def _is_whole(self) -> bool:
        return self.process.death() is None and all(vitals.is_alive() for vitals in self._vitals)


@cache
def _probe_image() -> bytes:
    image = io.BytesIO()
    Image.effect_mandelbrot((512, 512), (-2, -1.5, 1, 1.5), 50).save(image, "JPEG")
    return image.getvalue()
