"""From PyTorch networks to ONNX graphs with a dynamic batch."""

import ast
import logging
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxscript import ir
from torch import Tensor, nn

from artunmasked.bundle import BundleError, TensorSpec

# The first opset with Gelu as one operator. Left unpinned, the exporter writes one that runtimes do not know yet.
OPSET = 20
MOST_WEIGHT_BYTES = 2**31 - 2**26  # a protobuf holds 2 GiB, and the graph needs some


def export_graph(network: nn.Module, example: dict[str, Tensor], outputs: list[str], path: Path) -> None:
    """Write a network as one ONNX file. The example's batch must be larger than one."""
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns of its own internals
        program = torch.onnx.export(
            network.eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=outputs,
            dynamic_shapes=[{0: batch}] * len(example),
            opset_version=OPSET,
            verbose=False,
        )
    if program is None:
        raise RuntimeError("the exporter returned no graph")
    if _weight_bytes(program.model.graph) > MOST_WEIGHT_BYTES:
        _store_in_half(program.model.graph)
    if _weight_bytes(program.model.graph) > MOST_WEIGHT_BYTES:
        raise BundleError(f"{path.name} would pass the 2 GiB that an ONNX file holds: choose a smaller model")
    model = program.model_proto
    for node in model.graph.node:
        # Name each node for the layer that it came from. Its other metadata names this machine's folders.
        scopes = next((entry.value for entry in node.metadata_props if entry.key == "pkg.torch.onnx.name_scopes"), "[]")
        node.name = "/".join([*ast.literal_eval(scopes)[-2:-1], node.name])
        del node.metadata_props[:]
    onnx.save(model, path)


def _weight_bytes(graph: ir.Graph) -> int:
    return sum(value.const_value.nbytes for value in graph.initializers.values() if value.const_value is not None)


def _store_in_half(graph: ir.Graph) -> None:
    """Keep the matrices in fp16. Runtimes widen them once, on loading, and still compute in fp32."""
    for name, value in list(graph.initializers.items()):
        if value.const_value is None or value.dtype != ir.DataType.FLOAT or len(value.const_value.shape) != 2:
            continue
        half = ir.tensor(value.const_value.numpy().astype(np.float16), name=f"{name}.stored")
        stored = ir.Value(name=half.name, type=ir.TensorType(half.dtype), shape=value.shape, const_value=half)
        widen = ir.node("Cast", [stored], {"to": int(ir.DataType.FLOAT)}, name=f"{name}.widen")
        widen.outputs[0].name = f"{name}.widened"
        ir.convenience.replace_all_uses_with(value, widen.outputs[0])
        del graph.initializers[name]
        graph.register_initializer(stored)
        graph.insert_before(graph[0], widen)


def tensor_specs(path: Path) -> tuple[dict[str, TensorSpec], dict[str, TensorSpec]]:
    """Return the inputs and outputs of the graph in a file."""
    return tensor_specs_of(onnx.load(path).graph)


def tensor_specs_of(graph: onnx.GraphProto) -> tuple[dict[str, TensorSpec], dict[str, TensorSpec]]:
    """Return a graph's inputs and outputs."""

    def specs(values: Iterable[onnx.ValueInfoProto]) -> dict[str, TensorSpec]:
        return {
            value.name: TensorSpec(
                dtype=onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).name,
                shape=tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim[1:]),
            )
            for value in values
        }

    return specs(graph.input), specs(graph.output)
