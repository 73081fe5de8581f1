"""The graphs that a GPU runs, and the PyTorch program that one engine makes of them."""

from collections import Counter

import numpy as np
import onnx
import pytest
import torch

from artunmasked.bundle import BundleError
from artunmasked.runtime import on_onnxruntime
from artunmasked.runtime.gpu_engines import Gate, graph_of
from artunmasked.runtime.half_precision import in_precision
from artunmasked_export.graphs import tensor_specs_of
from artunmasked_export.runtimes.operators import OPERATORS
from artunmasked_export.runtimes.program import Program
from artunmasked_export.runtimes.tensorrt_graphs import with_pixels_cast_first


@pytest.fixture(scope="module")
def halved(bundle):
    return {name: onnx.load_from_string(graph_of(bundle, name, "fp16")) for name in bundle.manifest.networks}


def on_cpu(program):
    def run(batch):
        outputs = program({name: torch.tensor(array) for name, array in batch.items()})
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    return run


def as_tensor_cores(operator):
    """Take and give fp16, and sum in fp32. A CPU without fp16 arithmetic takes minutes over the real thing."""

    def run(*tensors, **attributes):
        assert len({tensor.dtype for tensor in tensors}) == 1
        return operator(*(tensor.float() for tensor in tensors), **attributes).to(tensors[0].dtype)

    return run


def test_fp16_graphs_are_valid_and_keep_their_tensors(bundle, halved):
    for name, model in halved.items():
        onnx.checker.check_model(model, full_check=True)
        spec = bundle.manifest.networks[name]
        assert tensor_specs_of(model.graph) == (spec.inputs, spec.outputs)


def test_products_are_halved_and_sensitive_layers_are_not(halved):
    for model in halved.values():
        halves = {it.name for it in model.graph.value_info if it.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
        for node in model.graph.node:
            if node.op_type.startswith("Reduce") or node.op_type in ("LayerNormalization", "Sqrt", "Sub", "Conv"):
                assert node.output[0] not in halves, node.name
            elif node.op_type == "MatMul" and ".blocks." in node.name:
                assert node.output[0] in halves, node.name
            elif "split/" in node.name:
                assert node.output[0] not in halves, node.name


def test_every_network_passes_the_gate_with_each_result_rounded_to_fp16(bundle, halved, monkeypatch):
    for name in ("MatMul", "Linear*", "Attention*"):
        monkeypatch.setitem(OPERATORS, name, as_tensor_cores(OPERATORS[name]))
    gate = Gate(bundle)
    for name, model in halved.items():
        parity = gate.parity(name, on_cpu(Program(model.graph, "cpu")))
        assert parity.passed, (name, parity)


def test_a_program_never_reads_from_the_device(bundle, halved):
    """That would break the recording of a CUDA graph. PyTorch's `meta` device has no data, so it refuses."""
    rows = 5
    for name, model in halved.items():
        spec, program = bundle.manifest.networks[name], Program(model.graph, "meta")
        outputs = program(
            {
                tensor: torch.empty((rows, *each.shape), dtype=getattr(torch, each.dtype), device="meta")
                for tensor, each in spec.inputs.items()
            }
        )
        assert {tensor: (it.device.type, *it.shape) for tensor, it in outputs.items()} == {
            tensor: ("meta", rows, *each.shape) for tensor, each in spec.outputs.items()
        }


def test_tensorrt_gets_graphs_in_which_only_a_cast_reads_uint8(bundle, halved):
    for name, model in halved.items():
        ours = onnx.load_from_string(with_pixels_cast_first(model.SerializeToString()))
        onnx.checker.check_model(ours, full_check=True)
        pixels = [tensor for tensor, spec in bundle.manifest.networks[name].inputs.items() if spec.dtype == "uint8"]
        assert [node.op_type for node in ours.graph.node if set(pixels) & set(node.input)] == ["Cast"] * len(pixels)


def test_weights_that_are_stored_in_fp16_are_used_as_they_are():
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 20]> test (float[1, 2] x) => (float[1, 2] y) <float[2] scale = {1, 1}> '
        "{ wide = Cast<to=1>(stored) a = LayerNormalization(x, scale) b = MatMul(a, wide) y = Add(x, b) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(2, dtype=np.float16), "stored"))
    ours = onnx.load_from_string(in_precision(model.SerializeToString(), "fp16"))
    onnx.checker.check_model(ours, full_check=True)
    assert [list(node.input) for node in ours.graph.node if "stored" in node.input] == [["a.fp16", "stored"]]
    np.testing.assert_allclose(
        on_cpu(Program(ours.graph, "cpu"))({"x": np.float32([[1, 3]])})["y"], [[0, 4]], atol=1e-3
    )


def test_attention_and_biases_are_fused(halved):
    left = Counter(step.operator for step in Program(halved["embedder"].graph, "meta").steps)
    assert left["Linear*"] == 4 * left["Attention*"] > 0
    assert left["MatMul"] == left["Softmax"] == 0


@pytest.mark.parametrize(
    "body",
    [
        "a = Abs(x) b = Sqrt(a) c = Log(b) d = Neg(c) e = Sigmoid(d) f = Reciprocal(e) y = Tanh(f)",
        "a = Sin(x) b = Cos(a) c = Erf(b) d = Exp(c) e = Identity(d) y = Pow(e, half)",
        "a = Greater(x, half) b = Less(x, half) c = Relu(x) d = Where(a, x, half) y = Where(b, c, d)",
        "a = Max(x, half) b = Clip(x, , half) y = Min(a, b, x)",
        "a = ReduceMax(x, last) b = ReduceMin<keepdims=0>(a, first) c = ReduceL2(x) y = Sub(b, c)",
        "a, b = Split<axis=-1, num_outputs=2>(x) y = Div(a, b)",
        "a = Gather<axis=2>(x, picks) b = Unsqueeze(a, picks) y = Squeeze(b, last)",
        "a = Slice(x, first, last, last, two) y = Reshape(a, keep)",
        "y = Conv<pads=[1, 0, 2, 1], strides=[2, 1]>(x, x)",
        "y = BatchNormalization<epsilon=0.1>(x, three, three, three, three)",
        "a = Reshape(x, keep) y = Gemm<transB=1, alpha=0.5>(a, a)",
        'a = Softmax<axis=1>(x) y = Gelu<approximate="tanh">(a)',
        "a = MatMul(x, x) b = Softmax(a) c = MatMul(b, x) y = Add(c, b)",
    ],
)
def test_operators_agree_with_onnx_runtime(body):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 20]> test (float[2, 3, 4, 4] x) => (float[] y) <float half = {0.5}, '
        "int64[1] first = {0}, int64[1] last = {-1}, int64[1] two = {2}, int64[2] picks = {-1, 1}, "
        f"float[3] three = {{1, 2, 3}}, int64[2] keep = {{0, -1}}> {{ {body} }}"
    )
    batch = {"x": np.random.default_rng(0).standard_normal((2, 3, 4, 4), np.float32)}
    expected = on_onnxruntime.load(model.SerializeToString(), "fp32")(batch)["y"]
    np.testing.assert_allclose(on_cpu(Program(model.graph, "cpu"))(batch)["y"], expected, 1e-4, 1e-5)


def test_an_unknown_operator_is_named():
    with pytest.raises(BundleError, match="lack the operator Det"):
        Program(onnx.parser.parse_graph("test (float[2, 2] x) => (float y) { y = Det(x) }"), "cpu")
