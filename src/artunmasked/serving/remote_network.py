"""A network that is another model of the same Triton server, called through business logic scripting."""

import math
from collections.abc import Mapping

import numpy as np
import triton_python_backend_utils as triton

from artunmasked.arrays import Tensors
from artunmasked.bundle import Bundle, NetworkSpec
from artunmasked.runtime.network import Networks
from artunmasked.serving import batches
from artunmasked.serving.backend import arrays_of, tensors_of
from artunmasked.serving.settings import batch_parameter
from artunmasked_client import ArtUnmaskedError


class RemoteNetwork:
    """Takes a batch of any size, as every `Network` does, and sends it in parts that the model accepts."""

    def __init__(self, name: str, spec: NetworkSpec, max_batch_size: int) -> None:
        self._name = name
        self._spec = spec
        self._max_batch_size = max_batch_size

    def __call__(self, inputs: Tensors) -> Tensors:
        parts = math.ceil(batches.rows_in(inputs) / self._max_batch_size)
        if parts == 0:
            return {name: np.empty((0, *spec.shape), spec.dtype) for name, spec in self._spec.outputs.items()}
        return batches.join([self._call(part) for part in batches.split(inputs, [self._max_batch_size] * parts)])

    def _call(self, inputs: Tensors) -> Tensors:
        response = triton.InferenceRequest(
            model_name=self._name,
            inputs=tensors_of(inputs),
            requested_output_names=list(self._spec.outputs),
            # A native backend would leave its outputs on the GPU.
            preferred_memory=triton.PreferredMemory(triton.TRITONSERVER_MEMORY_CPU, 0),
        ).exec()
        if response.has_error():
            raise ArtUnmaskedError(f"the call to {self._name} failed: {response.error().message()}")
        return arrays_of(response.output_tensors())


def remote_networks(bundle: Bundle, parameters: Mapping[str, str]) -> Networks:
    """Return all of a bundle's networks, for a model with these parameters to call."""
    specs = bundle.manifest.networks
    return {name: RemoteNetwork(name, spec, int(parameters[batch_parameter(name)])) for name, spec in specs.items()}
