"""What TensorRT asks of a graph. This needs no TensorRT."""

import onnx
from onnx import TensorProto


def with_pixels_cast_first(onnx_model: bytes) -> bytes:
    """Leave a cast as the only reader of a uint8 input: TensorRT's other layers do not take that type.

    The exporter reads the size of the batch from the input itself.
    """
    model = onnx.load_from_string(onnx_model)
    graph = model.graph
    for name in (each.name for each in graph.input if each.type.tensor_type.elem_type == TensorProto.UINT8):
        cast = f"{name}.float"
        for node in graph.node:
            if node.op_type in ("Cast", "Shape") and node.input[0] == name:
                node.input[0] = cast
        graph.node.insert(0, onnx.helper.make_node("Cast", [name], [cast], name=cast, to=TensorProto.FLOAT))
    return bytes(model.SerializeToString())
