"""The PyTorch engine's buffers and padding, on the CPU. A replay is modelled by running the program again."""

import contextlib
from unittest.mock import Mock

import numpy as np
import torch

from artunmasked.runtime.engines import REFERENCE, load_network
from artunmasked_export.runtimes import on_torch
from artunmasked_export.runtimes.program import Program


def test_a_batch_of_any_size_gets_its_own_answers_which_later_ones_leave_alone(bundle, monkeypatch):
    calls, replayed = [], []

    class Recorded(Program):
        def __init__(self, graph, _):
            super().__init__(graph, "cpu")

        def __call__(self, inputs):
            calls.append((self, inputs, super().__call__(inputs)))
            return calls[-1][2]

    @contextlib.contextmanager
    def record(graph, **_):
        yield
        program, inputs, outputs = calls[-1]

        def replay():
            replayed.append(len(inputs["mask"]))
            for name, tensor in program(inputs).items():
                outputs[name].copy_(tensor)

        graph.replay = replay

    cuda = Mock(graph=record, CUDAGraph=Mock, stream=contextlib.nullcontext)
    monkeypatch.setattr(on_torch, "torch", Mock(wraps=torch, cuda=cuda, backends=torch.backends))
    monkeypatch.setattr(on_torch, "Program", Recorded)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor.clone())
    monkeypatch.setattr(torch.Tensor, "cuda", lambda tensor: tensor.clone())
    monkeypatch.setattr("artunmasked.runtime.gpu_engines.is_installed", lambda _: True)

    network, reference = (load_network(bundle, "aggregator", engine) for engine in ("torch-cuda-fp32", REFERENCE))
    random, specs = np.random.default_rng(0), bundle.manifest.networks["aggregator"].inputs
    batches = [
        {name: random.random((rows, *spec.shape), np.float32) for name, spec in specs.items()} for rows in (3, 1, 37)
    ]
    for batch, answer in zip(batches, list(map(network, batches)), strict=True):
        np.testing.assert_allclose(answer["logit"], reference(batch)["logit"], rtol=1e-4, atol=1e-4)
    assert replayed == [4, 1, 32, 8]
