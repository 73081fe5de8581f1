"""What our models share of Triton's Python backend. It can be imported only inside one of Triton's workers."""

import contextlib
import json
import os
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import triton_python_backend_utils as triton

from artunmasked.arrays import Tensors
from artunmasked.bundle import Bundle
from artunmasked.serving import events, shared_memory
from artunmasked.serving.batches import answer_each, rows_in
from artunmasked.serving.errors import CrashError, DeferredError
from artunmasked.serving.heap import Heap
from artunmasked.serving.settings import Settings
from artunmasked_client import ArtUnmaskedError, BusyError, ImageError, RequestError
from artunmasked_client.protocol import RESULT, STYLE, status_message
from artunmasked_client.request_ids import tidy

Request = Any  # Triton's classes have no type information
Response = Any
_Answer = tuple[Tensors, events.Event | None]

_LARGE_BYTES = 8 * 2**20


class Model(ABC):
    """The base of our models: it opens the bundle, and turns Triton's requests and responses into arrays."""

    def initialize(self, args: Mapping[str, str]) -> None:
        """Triton calls this once, in each instance."""
        config = json.loads(args["model_config"])
        self.parameters = {key: value["string_value"] for key, value in config["parameters"].items()}
        self.name = args["model_name"]
        self.settings = Settings.from_parameters(self.parameters)
        self.bundle = Bundle.open(self.settings.bundle)
        self._reporter = events.Reporter(self.settings.run)
        self._closed = events.closed_mark(self.settings.run, self.name)
        self.load()

    def execute(self, requests: list[Request]) -> list[Response]:
        """Triton calls this with the requests that it has batched."""
        names = [tidy(request.request_id()) for request in requests]
        if self._closed.exists():
            return [self._respond(name, DeferredError("the server is shutting down: try again")) for name in names]
        inputs = [arrays_of(request.inputs()) for request in requests]
        rows, sole = sum(map(rows_in, filter(None, inputs))), names[0] if len(names) == 1 else ""
        self._reporter.send(events.Began(os.getpid(), self.name, rows, sole, time.monotonic()))
        try:
            _release_large_files(inputs)
            # The outcomes get no name: an error's traceback leads back to this frame, and the cycle would keep a
            # refused upload in memory until the next full collection.
            return list(
                map(self._respond, names, answer_each(self._answer_and_report, list(zip(names, inputs, strict=True))))
            )
        finally:
            self._reporter.send(events.Ended(os.getpid(), time.monotonic()))

    @abstractmethod
    def load(self) -> None:
        """Load what the model needs, once `name`, `parameters`, `settings` and `bundle` are set."""

    @abstractmethod
    def answer(self, requests: Sequence[Tensors]) -> list[Tensors]:
        """Return each request's outputs, or raise."""

    def report(self, request: str, outputs: Tensors) -> events.Event:
        """Return what the supervisor is to be told of a call's answer."""
        return events.Answered(self.name, request)

    def _answer_and_report(self, requests: Sequence[tuple[str, Tensors]]) -> list[_Answer]:
        names, inputs = zip(*requests, strict=True)
        if set(names) & set(self.settings.barred):
            raise CrashError("this call has twice taken a worker down, and is not tried again")
        # Only a call's last step reports.
        return [
            (outputs, self.report(name, outputs) if RESULT in outputs or STYLE in outputs else None)
            for name, outputs in zip(names, self.answer(inputs), strict=True)
        ]

    def _respond(self, request: str, outcome: _Answer | Exception) -> Response:
        if not isinstance(outcome, Exception):
            outputs, event = outcome
            if event is not None:
                self._reporter.send(event)
            return triton.InferenceResponse(tensors_of(outputs))
        if isinstance(outcome, ImageError | RequestError):
            status = triton.TritonError.INVALID_ARG
        elif isinstance(outcome, BusyError):
            status = triton.TritonError.UNAVAILABLE
        else:
            status = triton.TritonError.INTERNAL
            trace = "".join(traceback.format_exception(outcome))
            triton.Logger.log_error(
                f"{self.name} failed on request {request}: {trace.encode(errors='replace').decode()}"
            )
        if not isinstance(outcome, ArtUnmaskedError):
            outcome = ArtUnmaskedError(f"{self.name} failed with {type(outcome).__name__}: see the server's log")
        code = "deferred" if isinstance(outcome, DeferredError) else outcome.code
        self._reporter.send(events.Answered(self.name, request, code))
        return triton.InferenceResponse(error=triton.TritonError(status_message(outcome), status))


class DecodingModel(Model):
    """A model that decodes callers' files, and gives their memory back after each batch."""

    def initialize(self, args: Mapping[str, str]) -> None:
        super().initialize(args)
        self._heap = Heap()

    def execute(self, requests: list[Request]) -> list[Response]:
        responses = super().execute(requests)
        self._heap.trim()  # only now has the error of a failed decode let go of its pixels
        return responses


def _release_large_files(inputs: list[Tensors]) -> None:
    """Whichever model they came to, and whether or not they are within the limits."""
    for array in (array for request in inputs for array in request.values() if array.dtype == object):
        for data in array.flat:
            if len(data) > _LARGE_BYTES:
                with contextlib.suppress(OSError):  # a kernel that cannot free pages costs memory, not the result
                    shared_memory.release(shared_memory.own_region(), data)


def arrays_of(tensors: list[Any]) -> Tensors:
    """Convert Triton's tensors."""
    return {tensor.name(): tensor.as_numpy() for tensor in tensors}


def tensors_of(arrays: Tensors) -> list[Any]:
    """Convert to Triton's tensors."""
    return [triton.Tensor(name, array) for name, array in arrays.items()]
