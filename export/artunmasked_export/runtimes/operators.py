"""ONNX's operators in PyTorch. Each takes a node's inputs in order, and its attributes by their ONNX names.

Shapes and axes are integer tensors on the host, so reading them never waits for the GPU.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import torch
from onnx import helper
from torch import Tensor
from torch.nn import functional


def _batch_norm(
    values: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, **attributes: Any
) -> Tensor:
    return functional.batch_norm(values, mean, variance, scale, bias, eps=attributes.get("epsilon", 1e-5))


def _cast(values: Tensor, *, to: int, saturate: int = 1) -> Tensor:
    return values.to(getattr(torch, helper.tensor_dtype_to_np_dtype(to).name))


def _clip(values: Tensor, lowest: Tensor | None = None, highest: Tensor | None = None) -> Tensor:
    return values.clamp(lowest, highest)


def _conv(images: Tensor, weight: Tensor, bias: Tensor | None = None, **attributes: Any) -> Tensor:
    top, left, bottom, right = attributes.get("pads", (0, 0, 0, 0))
    if top or left or bottom or right:
        images = functional.pad(images, (left, right, top, bottom))
    strides, dilations, groups = (attributes.get(name, 1) for name in ("strides", "dilations", "group"))
    return functional.conv2d(images, weight, bias, strides, 0, dilations, groups)


def _divide(first: Tensor, second: Tensor) -> Tensor:
    return first.div(second, rounding_mode=None if first.is_floating_point() else "trunc")


def _expand(values: Tensor, shape: Tensor) -> Tensor:
    return values.expand(torch.broadcast_shapes(values.shape, shape.tolist()))


def _gather(values: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    if indices.ndim == 0:
        return values.select(axis, int(indices))
    return values[(slice(None),) * (axis % values.ndim) + (indices,)]


def _gemm(first: Tensor, second: Tensor, bias: Tensor | None = None, **attributes: Any) -> Tensor:
    first, second = first.T if attributes.get("transA") else first, second.T if attributes.get("transB") else second
    alpha, beta = attributes.get("alpha", 1), attributes.get("beta", 1)
    return alpha * (first @ second) if bias is None else torch.addmm(bias, first, second, beta=beta, alpha=alpha)


def _layer_norm(values: Tensor, scale: Tensor, bias: Tensor | None = None, **attributes: Any) -> Tensor:
    shape = values.shape[attributes.get("axis", -1) :]
    return functional.layer_norm(values, shape, scale, bias, attributes.get("epsilon", 1e-5))


def _reduce(
    how: Callable[..., Tensor],
    values: Tensor,
    axes: Tensor | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    chosen = [] if axes is None else axes.tolist()
    if not chosen and noop_with_empty_axes:
        return values
    return how(values, dim=chosen or list(range(values.ndim)), keepdim=bool(keepdims))


def _reshape(values: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    return values.reshape([size if size or allowzero else values.shape[at] for at, size in enumerate(shape.tolist())])


def _slice(values: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Any = None) -> Tensor:
    index = [slice(None)] * values.ndim
    for at, axis in enumerate(range(len(starts)) if axes is None else axes.tolist()):
        step = 1 if steps is None else int(steps[at])
        index[axis] = slice(*slice(int(starts[at]), int(ends[at]), step).indices(values.shape[axis]))
    return values[tuple(index)]


def _split(values: Tensor, sizes: Tensor | None = None, *, axis: int = 0, num_outputs: int = 1) -> Sequence[Tensor]:
    return values.chunk(num_outputs, axis) if sizes is None else values.split_with_sizes(sizes.tolist(), axis)


def _unsqueeze(values: Tensor, axes: Tensor) -> Tensor:
    return reduce(torch.unsqueeze, sorted(axis % (values.ndim + len(axes)) for axis in axes.tolist()), values)


def _attention(query: Tensor, key_columns: Tensor, value: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(query, key_columns.mT, value, scale=1)


OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name.lower()) for name in ("Abs", "Erf", "Exp", "Log", "Neg", "Reciprocal", "Relu")},
    **{name: getattr(torch, name.lower()) for name in ("Cos", "Sigmoid", "Sin", "Sqrt", "Tanh", "Where")},
    **{name: getattr(operator, name.lower()) for name in ("Add", "MatMul", "Mul", "Pow", "Sub")},
    "BatchNormalization": _batch_norm,
    "Cast": _cast,
    "Clip": _clip,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "Div": _divide,
    "Expand": _expand,
    "Gather": _gather,
    "Gelu": functional.gelu,
    "Gemm": _gemm,
    "Greater": operator.gt,
    "Identity": lambda values: values,
    "LayerNormalization": _layer_norm,
    "Less": operator.lt,
    "Max": lambda *parts: reduce(torch.maximum, parts),
    "Min": lambda *parts: reduce(torch.minimum, parts),
    "ReduceL2": partial(_reduce, torch.linalg.vector_norm),
    "ReduceMax": partial(_reduce, torch.amax),
    "ReduceMean": partial(_reduce, torch.mean),
    "ReduceMin": partial(_reduce, torch.amin),
    "ReduceSum": partial(_reduce, torch.sum),
    "Reshape": _reshape,
    "Shape": lambda values, start=0, end=None: torch.tensor(values.shape[start:end], dtype=torch.int64),
    "Slice": _slice,
    "Softmax": lambda values, axis=-1: values.softmax(axis),
    "Split": _split,
    "Squeeze": lambda values, axes=None: values.squeeze() if axes is None else values.squeeze(axes.tolist()),
    "Transpose": lambda values, perm: values.permute(perm),
    "Unsqueeze": _unsqueeze,
    # Ours: each stands for several of ONNX's, in one kernel.
    "Attention*": _attention,
    "Linear*": lambda values, weight, bias: functional.linear(values, weight.T, bias),
}
