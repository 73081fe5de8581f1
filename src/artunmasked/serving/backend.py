"""What our models share of Triton's Python backend. It can be imported only inside one of Triton's workers."""

import json
import traceback
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import triton_python_backend_utils as triton

from artunmasked.arrays import Tensors
from artunmasked.bundle import Bundle
from artunmasked.serving.batches import answer_each
from artunmasked.serving.settings import Settings
from artunmasked_client import ArtUnmaskedError, BusyError, ImageError, RequestError
from artunmasked_client.protocol import status_message

Request = Any  # Triton's classes have no type information
Response = Any


class Model(ABC):
    """The base of our models: it opens the bundle, and turns Triton's requests and responses into arrays."""

    def initialize(self, args: Mapping[str, str]) -> None:
        """Triton calls this once, in each instance."""
        config = json.loads(args["model_config"])
        self.parameters = {key: value["string_value"] for key, value in config["parameters"].items()}
        self.name = args["model_name"]
        self.settings = Settings.from_parameters(self.parameters)
        self.bundle = Bundle.open(self.settings.bundle)
        self.load()

    def execute(self, requests: list[Request]) -> list[Response]:
        """Triton calls this with the requests that it has batched."""
        # The outcomes get no name: an error's traceback leads back to this frame, and the cycle would keep a
        # refused upload in memory until the next full collection.
        return list(map(self._respond, answer_each(self.answer, [arrays_of(each.inputs()) for each in requests])))

    @abstractmethod
    def load(self) -> None:
        """Load what the model needs, once `name`, `parameters`, `settings` and `bundle` are set."""

    @abstractmethod
    def answer(self, requests: Sequence[Tensors]) -> list[Tensors]:
        """Return each request's outputs, or raise."""

    def _respond(self, outcome: Tensors | Exception) -> Response:
        if not isinstance(outcome, Exception):
            return triton.InferenceResponse(tensors_of(outcome))
        if isinstance(outcome, ImageError | RequestError):
            status = triton.TritonError.INVALID_ARG
        elif isinstance(outcome, BusyError):
            status = triton.TritonError.UNAVAILABLE
        else:
            status = triton.TritonError.INTERNAL
            trace = "".join(traceback.format_exception(outcome))
            triton.Logger.log_error(f"{self.name} failed: {trace.encode(errors='replace').decode()}")
        if not isinstance(outcome, ArtUnmaskedError):
            outcome = ArtUnmaskedError(f"{self.name} failed with {type(outcome).__name__}: see the server's log")
        return triton.InferenceResponse(error=triton.TritonError(status_message(outcome), status))


def arrays_of(tensors: list[Any]) -> Tensors:
    """Convert Triton's tensors."""
    return {tensor.name(): tensor.as_numpy() for tensor in tensors}


def tensors_of(arrays: Tensors) -> list[Any]:
    """Convert to Triton's tensors."""
    return [triton.Tensor(name, array) for name, array in arrays.items()]
