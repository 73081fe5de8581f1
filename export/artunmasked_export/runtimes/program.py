"""An ONNX graph as a list of PyTorch calls, so that PyTorch runs the very networks that a bundle holds."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from artunmasked.bundle import BundleError
from artunmasked_export.runtimes.operators import OPERATORS


class Step(NamedTuple):
    operator: str
    inputs: list[str]  # an empty name is an input that is left out
    outputs: list[str]
    attributes: dict[str, Any]


class Program:
    """Maps named tensors on a device to named tensors. A call never waits for the device, so it can be recorded."""

    def __init__(self, graph: onnx.GraphProto, device: str) -> None:
        if unknown := sorted({node.op_type for node in graph.node} - set(OPERATORS)):
            raise BundleError(f"the PyTorch engines lack the operator {', '.join(unknown)}: use onnxruntime-cuda-fp16")
        steps = [Step(node.op_type, list(node.input), list(node.output), _attributes(node)) for node in graph.node]
        constants = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in graph.initializer}
        self._outputs = [output.name for output in graph.output]
        self.steps = _fused(steps, constants, self._outputs)
        self._last_use = {name: step for step in self.steps for name in step.inputs if name not in self._outputs}
        self._constants = {
            name: value if value.dtype == torch.int64 else value.to(device) for name, value in constants.items()
        }
        integers = {each.name for each in graph.value_info if each.type.tensor_type.elem_type == onnx.TensorProto.INT64}
        for step in self.steps:
            if step.operator == "Gather" and step.inputs[0] not in integers:
                indices = constants.get(step.inputs[1])
                if indices is not None and indices.ndim:  # otherwise each call would copy them over
                    step.inputs[1] += ".on_device"
                    self._constants[step.inputs[1]] = indices.to(device)

    def __call__(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        values = {**self._constants, **inputs}
        for step in self.steps:
            result = OPERATORS[step.operator](
                *(values[name] if name else None for name in step.inputs), **step.attributes
            )
            values.update(zip(step.outputs, [result] if isinstance(result, Tensor) else result, strict=True))
            for name in step.inputs:
                if self._last_use.get(name) is step:
                    values.pop(name, None)
        return {name: values[name] for name in self._outputs}


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    values = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}


def _fused(steps: list[Step], constants: Mapping[str, Tensor], outputs: list[str]) -> list[Step]:
    """Join a product with its bias, and the three steps of attention, which the exporter took apart."""
    uses = Counter([*outputs, *(name for step in steps for name in step.inputs)])
    made: dict[str, Step] = {}  # by first output, in order

    def source(step: Step | None, operator: str) -> Step | None:
        """Return the step that makes another's first input, if it is of this kind and serves nothing else."""
        maker = made.get(step.inputs[0]) if step and uses[step.inputs[0]] == 1 else None
        return maker if maker and maker.operator == operator else None

    for step in steps:
        softmax = source(step, "Softmax") if step.operator == "MatMul" else None
        if softmax and softmax.attributes.get("axis", -1) == -1 and (scores := source(softmax, "MatMul")):
            del made[softmax.outputs[0]], made[scores.outputs[0]]
            step = Step("Attention*", [*scores.inputs, step.inputs[1]], step.outputs, {})
        elif step.operator == "Add" and (product := source(step, "MatMul")):
            weight, bias = constants.get(product.inputs[1]), constants.get(step.inputs[1])
            if weight is not None and bias is not None and weight.ndim == 2 and bias.shape == weight.shape[1:]:
                del made[product.outputs[0]]
                step = Step("Linear*", [*product.inputs, step.inputs[1]], step.outputs, {})
        made[step.outputs[0]] = step
    return list(made.values())
