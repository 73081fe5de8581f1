"""int8 versions of the graphs: weights scaled by channel, activations by image as it runs."""

import logging
import re
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

import artunmasked.runtime.on_onnxruntime  # noqa: F401  (switches telemetry off before the library loads)
from artunmasked_export.networks.vit import Block

_SMOOTHING = 0.35
_PRODUCT = re.compile(r"blocks\.\d+\.(qkv|proj|fc1|fc2)/")
# Errors made early are amplified by every later block, and what enters fc2 cannot be smoothed through its GELU.
_SENSITIVE = re.compile(r"blocks\.(0\.|[123]\.fc2)")


@torch.no_grad()
def smooth(network: nn.Module, pixels: Tensor) -> None:
    """Even out the channels that enter each product, leaving the network's fp32 answers as they were.

    A few channels of a ViT run far larger than the rest, whatever the picture, and would take all of int8's range.
    As in SmoothQuant (Xiao et al., 2023), each is divided where it is made and multiplied where it is read.
    """
    blocks = [module for module in network.modules() if isinstance(module, Block)]
    pairs = [pair for b in blocks for pair in ((b.norm1, b.qkv), (b.qkv, b.proj), (b.norm2, b.fc1))]
    peaks: dict[nn.Module, Tensor] = {}

    def record(reader: nn.Module, inputs: tuple[Tensor]) -> None:
        peaks[reader] = inputs[0].abs().amax(dim=(0, 1))

    hooks = [reader.register_forward_pre_hook(record) for _, reader in pairs]
    network(pixels)
    for hook in hooks:
        hook.remove()
    for maker, reader in pairs:
        weights = reader.weight.abs().amax(dim=0)
        scale = peaks[reader].clamp(min=1e-3) ** _SMOOTHING / weights.clamp(min=1e-3) ** (1 - _SMOOTHING)
        reader.weight *= scale
        for parameter in maker.parameters():
            # The last rows: all of a norm's, and the values' of the packed projection.
            parameter[-len(scale) :] /= scale if parameter.ndim == 1 else scale[:, None]


def quantise(source: Path, target: Path) -> None:
    """Write a graph whose transformer blocks multiply in int8."""
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(source)
    names = [node.name for node in model.graph.node if node.op_type == "MatMul"]
    chosen = [name for name in names if _PRODUCT.search(name) and not _SENSITIVE.search(name)]
    logging.disable(logging.WARNING)  # it advises a preprocessing step that the exporter has already done
    try:
        # 7-bit weights: on x86 without VNNI, sums of 8-bit products saturate.
        quantize_dynamic(model, target, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=chosen)
    finally:
        logging.disable(logging.NOTSET)
