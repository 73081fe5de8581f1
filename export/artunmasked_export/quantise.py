"""int8 versions of the graphs."""

import logging
from pathlib import Path

import artunmasked.runtime.on_onnxruntime  # noqa: F401  (switches telemetry off before the library loads)


def quantise(source: Path, target: Path) -> None:
    """Write a graph whose weight products run in int8."""
    from onnxruntime.quantization import quantize_dynamic

    logging.disable(logging.WARNING)
    quantize_dynamic(source, target, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
    logging.disable(logging.NOTSET)
