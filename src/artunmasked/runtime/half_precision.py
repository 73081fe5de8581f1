"""Rewrite an fp32 graph to multiply in fp16. Every GPU runtime runs the result with the types as written.

The products inside a transformer are nearly all of its time, and tolerate fp16. These stay in fp32:

- all before the first normalisation, where the detector subtracts two nearly equal images;
- the residual stream, in which a few channels grow large;
- normalisations, means and deviations, whose squares and floors leave fp16's range;
- the dense layers of the heads, and the inputs and outputs.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_FULL, _HALF = TensorProto.FLOAT, TensorProto.FLOAT16
# These take fp16 if all that they are given, weights aside, already is.
_FOLLOWERS = {"Add", "Gelu", "Mul", "Relu", "Reshape", "Slice", "Softmax", "Split", "Squeeze", "Transpose", "Unsqueeze"}


def in_precision(onnx_model: bytes, precision: str) -> bytes:
    """Return an fp32 graph as it is for `fp32`, and rewritten for `fp16`."""
    if precision == "fp32":
        return onnx_model
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(onnx_model))
    _retype(model.graph, _halved_nodes(model.graph))
    return bytes(model.SerializeToString())


def _computed_floats(graph: onnx.GraphProto) -> set[str]:
    values = (*graph.input, *graph.value_info, *graph.output)
    floats = {value.name for value in values if value.type.tensor_type.elem_type == _FULL}
    return floats - {weight.name for weight in graph.initializer} - set(_widened_weights(graph))


def _widened_weights(graph: onnx.GraphProto) -> dict[str, str]:
    """The largest graphs store matrices in fp16, and cast them. Map each cast's output to what is stored."""
    stored = {weight.name for weight in graph.initializer if weight.data_type == _HALF}
    return {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Cast" and node.input[0] in stored}


def _halved_nodes(graph: onnx.GraphProto) -> set[int]:
    floats, outputs = _computed_floats(graph), {output.name for output in graph.output}
    normalised: set[str] = set()
    halves: set[str] = set()
    chosen = set()
    for index, node in enumerate(graph.node):
        given = floats.intersection(node.input)
        if node.op_type == "LayerNormalization" or given & normalised:
            normalised.update(node.output)
        product = node.op_type == "MatMul" and given <= normalised
        follower = node.op_type in _FOLLOWERS and given <= halves
        if given and (product or follower) and outputs.isdisjoint(node.output):
            chosen.add(index)
            halves.update(node.output)
    return chosen


def _retype(graph: onnx.GraphProto, halved: set[int]) -> None:
    weights = {weight.name: weight for weight in graph.initializer}
    types = dict.fromkeys(_computed_floats(graph), _FULL)
    types |= {name: _FULL for name, weight in weights.items() if weight.data_type == _FULL}
    widened, nodes = _widened_weights(graph), []

    def converted(name: str, wanted: TensorProto.DataType) -> str:
        if name in widened and wanted == _HALF:
            return widened[name]
        if types.get(name, wanted) == wanted:
            return name
        twin = f"{name}.{'fp16' if wanted == _HALF else 'fp32'}"
        if twin not in types:
            types[twin] = wanted
            if name in weights:
                weights[twin] = numpy_helper.from_array(numpy_helper.to_array(weights[name]).astype(np.float16), twin)
            else:
                nodes.append(helper.make_node("Cast", [name], [twin], name=twin, to=wanted))
        return twin

    for index, node in enumerate(graph.node):
        wanted = _HALF if index in halved else _FULL
        if node.op_type != "Shape":
            node.input[:] = [converted(name, wanted) for name in node.input]
        types |= {name: wanted for name in node.output if name in types}
        nodes.append(node)

    unread = set(widened).difference(*(node.input for node in nodes))
    nodes = [node for node in nodes if node.output[0] not in unread]
    used = {name for node in nodes for name in node.input}
    described = [value for value in graph.value_info if value.name not in weights and value.name not in unread]
    for value in described:
        value.type.tensor_type.elem_type = types.get(value.name, value.type.tensor_type.elem_type)
    kept = [weight for name, weight in weights.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept, value_info=described))
