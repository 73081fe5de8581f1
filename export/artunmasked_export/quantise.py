"""int8 versions of the graphs.

A few channels and tokens of a ViT run far larger than the rest, and with one scale for a whole tensor they would take
all of int8's range. So what a norm puts out is balanced channel by channel, at no cost, and all else token by token.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxscript import ir

from artunmasked.arrays import Floats, Pixels
from artunmasked.runtime import on_onnxruntime

_PRODUCT = re.compile(r"(?:blocks|projectors)\.(\d+)\.(?:qkv|proj|fc1|fc2)/")
_RUNTIME_OPERATORS = "com.microsoft"
_MOMENT = 6  # a channel's reach: near its largest value, but steadier
_LEAST_TOKEN_SCALE = 0.3  # or a quiet token's dip below zero, after GELU, would widen the range of all


def quantise(source: Path, target: Path, pixels: Pixels) -> None:
    """Write a graph whose blocks and projectors multiply in int8. A few images show how large each channel runs."""
    model = ir.load(source)
    products = _chosen(model.graph)
    for product, seen in zip(products, _inputs_seen(source, products, pixels), strict=True):
        _replace(model.graph, product, seen)
    model.opset_imports[_RUNTIME_OPERATORS] = 1
    ir.passes.common.RemoveUnusedNodesPass()(model)
    ir.save(model, target)


def rounded(weights: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Return [inputs, outputs] weights as integers, and each output's step.

    A CPU without VNNI adds the products of two neighbouring inputs in 16 bits, so no such pair may sum past 128.
    """
    pairs = np.add.reduceat(weights, np.arange(0, len(weights), 2))
    steps = np.abs(np.concatenate([weights, pairs])).max(axis=0).clip(1e-12) / 127
    return np.rint(weights / steps).astype(np.int8), steps.astype(np.float32)


def _chosen(graph: ir.Graph) -> list[ir.Node]:
    """The first third of the blocks stays in fp32: its rounding would move the detector more than all the rest's."""
    products = [node for node in graph if node.op_type == "MatMul" and _input(node, 1).const_value is not None]
    blocks = {node: int(named[1]) for node in products if (named := _PRODUCT.search(node.name or ""))}
    first = (max(blocks.values(), default=0) + 1) // 3
    return [node for node, block in blocks.items() if block >= first]


def _inputs_seen(source: Path, products: list[ir.Node], pixels: Pixels) -> Iterator[Floats]:
    """Yield the [tokens, channels] that reach each product."""
    model, names = onnx.load(source), [str(_input(product, 0).name) for product in products]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    outputs = on_onnxruntime.load(model.SerializeToString(), "fp32")({"pixels": pixels})
    return (outputs[name].reshape(-1, outputs[name].shape[-1]) for name in names)


def _replace(graph: ir.Graph, product: ir.Node, seen: Floats) -> None:
    tape = ir.tape.Tape()

    def constant(role: str, array: NDArray[np.generic]) -> ir.Value:
        value = tape.initializer(ir.tensor(array), f"{product.name}.{role}")
        graph.register_initializer(value)
        return value

    def multiply(inputs: ir.Value, integers: NDArray[np.int8], steps: Floats, *bias: ir.Value) -> ir.Value:
        operands = [inputs, constant("integers", integers), constant("steps", steps), None, *bias]
        return tape.op("DynamicQuantizeMatMul", operands, domain=_RUNTIME_OPERATORS)

    tokens, weights, mean = _input(product, 0), _array(product, 1), seen.mean(axis=0)
    (add,) = product.outputs[0].consumers()
    bias = _array(add, 1) + mean @ weights
    if (norm := tokens.producer()) and norm.op_type == "LayerNormalization":
        reach = np.mean(np.square(seen - mean) ** (_MOMENT // 2), axis=0) ** (1 / _MOMENT)
        balance = np.sqrt((reach + 1e-4) / (np.sqrt(np.square(weights).mean(axis=1)) + 1e-6))
        norm.replace_input_with(1, constant("gain", _array(norm, 1) / balance))
        norm.replace_input_with(2, constant("offset", (_array(norm, 2) - mean) / balance))
        result = multiply(tokens, *rounded(weights * balance[:, None]), constant("bias", bias))
    else:
        largest = tape.op("ReduceMax", [tape.op("Abs", [tokens]), constant("axes", np.array([-1]))])
        scale = tape.op("Add", [largest, constant("least", np.array(_LEAST_TOKEN_SCALE, np.float32))])
        integers, steps = rounded(weights)
        scaled = multiply(tape.op("Mul", [tokens, tape.op("Reciprocal", [scale])]), integers, steps)
        # What rounding the weights does to the average token is taken out of the bias.
        result = tape.op("Add", [tape.op("Mul", [scaled, scale]), constant("bias", bias - mean @ (integers * steps))])
    ir.convenience.replace_nodes_and_values(graph, add, [add, product], tape.nodes, add.outputs, [result])


def _input(node: ir.Node, index: int) -> ir.Value:
    value = node.inputs[index]
    assert value is not None
    return value


def _array(node: ir.Node, index: int) -> Floats:
    return np.asarray(_input(node, index).const_value, np.float32)
