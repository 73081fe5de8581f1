"""Networks on PyTorch, recorded as CUDA graphs: one launch for a batch, in place of hundreds."""

from typing import NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor

from artunmasked.arrays import Tensors
from artunmasked.devices import DeviceError
from artunmasked.runtime.gathering import GPU_BATCH
from artunmasked.runtime.network import Network
from artunmasked.serving.batches import rows_in
from artunmasked_export.graphs import tensor_specs_of
from artunmasked_export.runtimes.program import Program

_SIZES = [2**power for power in range(GPU_BATCH.bit_length())]  # a graph's shapes are fixed, so batches are padded
_WARM_UPS = 2


def is_installed() -> bool:
    return torch.version.cuda is not None


def load(onnx_model: bytes) -> Network:
    """Record a graph for each size of batch."""
    if not torch.cuda.is_available():
        raise DeviceError(f"PyTorch finds no GPU that works with its CUDA {torch.version.cuda}")
    return _Replayer(onnx.load_from_string(onnx_model).graph)


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    outputs: dict[str, Tensor]


class _Replayer:
    """Takes up to `GPU_BATCH` rows, from one thread at a time."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._stream = torch.cuda.Stream()
        # TF32 would round the first convolution to fp16's ten bits.
        with torch.cuda.stream(self._stream), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            self._program = Program(graph, "cuda")  # the recordings hold only the addresses of its weights
            self._sent, self._received = (
                {
                    name: torch.from_numpy(np.zeros((GPU_BATCH, *spec.shape), spec.dtype)).pin_memory()
                    for name, spec in specs
                }
                for specs in map(dict.items, tensor_specs_of(graph))
            )
            self._inputs = {name: tensor.cuda() for name, tensor in self._sent.items()}
            # They can share their memory, since each one's outputs are copied out before another runs.
            pool = torch.cuda.graph_pool_handle()
            self._recordings = {size: self._record(size, pool) for size in reversed(_SIZES)}

    def __call__(self, batch: Tensors) -> Tensors:
        rows = rows_in(batch)
        recording = self._recordings[next(size for size in _SIZES if size >= rows)]
        with torch.cuda.stream(self._stream):
            for name, sent in self._sent.items():
                sent.numpy()[:rows] = batch[name]
                self._inputs[name][:rows].copy_(sent[:rows], non_blocking=True)
            recording.graph.replay()
            for name, received in self._received.items():
                received[:rows].copy_(recording.outputs[name][:rows], non_blocking=True)
        self._stream.synchronize()
        return {name: received.numpy()[:rows].copy() for name, received in self._received.items()}

    def _record(self, size: int, pool: "torch.cuda._POOL_HANDLE") -> _Recording:
        inputs = {name: tensor[:size] for name, tensor in self._inputs.items()}
        for _ in range(_WARM_UPS):  # the libraries choose kernels and allocate on first use, which cannot be recorded
            self._program(inputs)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool, stream=self._stream, capture_error_mode="thread_local"):
            outputs = self._program(inputs)
        return _Recording(graph, outputs)
