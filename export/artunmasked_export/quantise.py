"""int8 versions of the graphs."""

import logging
import re
from pathlib import Path

import onnx

import artunmasked.runtime.on_onnxruntime  # noqa: F401  (switches telemetry off before the library loads)

_PRODUCT = re.compile(r"blocks\.\d+\.(qkv|proj|fc1|fc2)/")
# A few channels and tokens of a ViT run far larger than the rest. With one scale for a whole tensor they take all
# of int8's range, and verdicts change. So every run of this many values has its own, in weights and activations.
_BLOCK = 32
_INT8_ARITHMETIC = 4


def quantise(source: Path, target: Path) -> None:
    """Write a graph whose transformer blocks multiply in int8. It needs no calibration images."""
    from onnxruntime.quantization import matmul_nbits_quantizer as nbits

    nbits.logger.setLevel(logging.WARNING)
    model = onnx.load(source)
    others = [node.name for node in model.graph.node if not _PRODUCT.search(node.name)]
    quantiser = nbits.MatMulNBitsQuantizer(
        model, bits=8, block_size=_BLOCK, is_symmetric=True, accuracy_level=_INT8_ARITHMETIC, nodes_to_exclude=others
    )
    quantiser.process()
    onnx.save(quantiser.model.model, target)
