"""Time each GPU engine against eager fp16 PyTorch, from host arrays to host arrays. The weights are RANDOM.

A stage of gpu.py. It leaves the bundle that it built for the later stages.
"""

import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import typer
from torch import nn

from artunmasked.arrays import Tensors
from artunmasked.bundle import Bundle
from artunmasked.runtime.gathering import GPU_BATCH
from artunmasked.runtime.gpu_engines import RUNTIMES, Gate, graph_of, is_installed
from artunmasked.runtime.half_precision import in_precision
from artunmasked.runtime.network import AGGREGATOR, Network
from artunmasked_export import build, writing
from artunmasked_export.graphs import export_graph
from artunmasked_export.networks.embedder import Embedder
from artunmasked_export.networks.spai import SpectralBackbone, SpectralFeatures
from artunmasked_export.presets import COMPACT

BATCHES = 1, 8, GPU_BATCH
WARM_UPS, RUNS = 5, 30
BACKBONES = {"ViT-Tiny": (192, 3), "ViT-Base": (768, 12)}  # width and heads


def random_bundle(folder: Path) -> tuple[Bundle, dict[str, nn.Module]]:
    """Export `compact` without its published weights. Return it with the modules that were exported."""
    with (
        patch.object(build, "load_embedder", lambda preset, _: Embedder(preset.embedder)),
        patch.object(build, "load_backbone", lambda preset, _: SpectralBackbone(preset.detector)),
        patch.object(writing, "_int8", return_value={}),
        patch.object(writing, "export_graph", wraps=export_graph) as exported,
    ):
        bundle = build.build_bundle(folder)
    return bundle, {call.args[-1].stem: call.args[0] for call in exported.call_args_list}


def eager(module: nn.Module) -> Network:
    """The weights are converted once, so that autocast spends nothing on them."""
    for layer in module.eval().cuda().modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            layer.half()

    def run(batch: Tensors) -> Tensors:
        with torch.inference_mode(), torch.autocast("cuda", torch.float16):
            outputs = module(*(torch.from_numpy(array).cuda() for array in batch.values()))
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        return {str(place): tensor.float().cpu().numpy() for place, tensor in enumerate(outputs)}

    return run


def engines(graph: bytes) -> Iterator[tuple[str, Network]]:
    for runtime in filter(is_installed, RUNTIMES):
        yield f"{runtime}-fp16", import_module(RUNTIMES[runtime][1]).load(graph)


def rates(network: Network, shape: tuple[int, ...]) -> np.ndarray:
    """Return the median images a second for each size of batch."""
    found = []
    for size in BATCHES:
        batch, seconds = {"pixels": np.random.default_rng(0).integers(256, size=(size, *shape), dtype=np.uint8)}, []
        for _ in range(WARM_UPS + RUNS):
            start = time.perf_counter()
            network(batch)
            seconds.append(time.perf_counter() - start)
        found.append(size / statistics.median(seconds[WARM_UPS:]))
    return np.array(found)


def compare(name: str, module: nn.Module, networks: dict[str, Network], shape: tuple[int, ...]) -> None:
    baseline = rates(eager(module), shape)
    for engine, rate in {"eager fp16": baseline, **{key: rates(each, shape) for key, each in networks.items()}}.items():
        cells = (f"{each:8,.0f} ({ratio:.1f}x)" for each, ratio in zip(rate, rate / baseline, strict=True))
        print(f"{name:16}{engine:24}", *cells)


def main(folder: Path) -> None:
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}; images a second in batches of {BATCHES}")
    bundle, modules = random_bundle(folder)
    gate = Gate(bundle)
    for name, spec in bundle.manifest.networks.items():
        networks = dict(engines(graph_of(bundle, name, "fp16")))
        for engine, network in networks.items():
            parity = gate.parity(name, network)
            assert parity.passed, f"{name} on {engine} has {parity}"
        if name != AGGREGATOR:
            compare(name, modules[name], networks, spec.inputs["pixels"].shape)

    # The detector's tile encoder as published: all twelve blocks, on every patch.
    for name, (width, heads) in BACKBONES.items():
        backbone = replace(COMPACT.detector.backbone, width=width, heads=heads, depth=12)
        shape, tile = replace(COMPACT.detector, backbone=backbone, patch_step=1), (backbone.image, backbone.image, 3)
        module, path = nn.Sequential(SpectralBackbone(shape), SpectralFeatures(shape)), folder.with_name("spai.onnx")
        export_graph(module, {"pixels": torch.zeros(2, *tile, dtype=torch.uint8)}, ["features"], path)
        compare(f"SPAI {name}", module, dict(engines(in_precision(path.read_bytes(), "fp16"))), tile)


if __name__ == "__main__":
    typer.run(main)
