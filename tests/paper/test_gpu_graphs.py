"""The preset's networks as a GPU would get them, run here on the CPU."""

import onnx

from artunmasked.runtime.gpu_engines import Gate, graph_of
from artunmasked_export.runtimes.program import Program
from gpu.test_graphs import on_cpu


def test_every_network_passes_the_gate_in_fp16_on_pytorch(paper):
    gate = Gate(paper)
    for name in paper.manifest.networks:
        model = onnx.load_from_string(graph_of(paper, name, "fp16"))
        onnx.checker.check_model(model, full_check=True)
        parity = gate.parity(name, on_cpu(Program(model.graph, "cpu")))
        assert parity.passed, (name, parity)
