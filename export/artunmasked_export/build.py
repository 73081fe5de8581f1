"""Build a bundle from published and shipped weights."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from safetensors.torch import load_file
from torch import nn

from artunmasked.attribution.recipe import RECIPE
from artunmasked.attribution.space import SPACE, StyleSpace
from artunmasked.bundle import FORMAT_VERSION, MANIFEST, Bundle, BundleError, Manifest, NetworkSpec, Source, short_hash
from artunmasked.demo.painter import paint
from artunmasked.intake import views
from artunmasked.matching.projections import PROJECTIONS
from artunmasked.runtime import on_onnxruntime
from artunmasked.runtime.network import AGGREGATOR, EMBEDDER, TILE_ENCODER, Network
from artunmasked.runtime.parity import PROBES, Probes
from artunmasked_export.graphs import export_graph, tensor_specs
from artunmasked_export.networks.embedder import PARTS
from artunmasked_export.networks.spai import DetectorHead
from artunmasked_export.presets import COMPACT, Preset
from artunmasked_export.pretrained import load_backbone, load_embedder
from artunmasked_export.quantise import quantise
from artunmasked_export.staging import staged

_PROBE_COUNT = 8
_console = Console(stderr=True)


def build_bundle(
    folder: Path, preset: Preset = COMPACT, *, embedder_folder: Path | None = None, backbone_folder: Path | None = None
) -> Bundle:
    """Write a bundle to a new or empty folder. It appears whole or not at all."""
    folder = folder.resolve()
    with staged(folder, "bundle") as staging:
        _write(staging, preset, embedder_folder, backbone_folder)
    return Bundle.open(folder)


def _write(folder: Path, preset: Preset, embedder_folder: Path | None, backbone_folder: Path | None) -> None:
    space = preset.style_space.read_bytes()
    if StyleSpace.from_bytes(space).embedder != preset.embedder_name:
        raise BundleError(
            f"{preset.style_space} was fitted on another embedder: `python -m artunmasked_export.training styles` "
            "fits it again"
        )
    geometry = preset.geometry
    head = DetectorHead(preset.detector, preset.embedder.width)
    head.load_state_dict(load_file(preset.detector_head))
    pictures = [paint(seed) for seed in range(_PROBE_COUNT)]
    squares = np.stack([views.resize(picture, geometry.square, geometry.square) for picture in pictures])
    tiles = np.concatenate([views.tiles(picture, geometry.tile, 1) for picture in pictures])
    tile_set = {
        "features": torch.zeros(2, geometry.max_tiles, preset.detector.features),
        "mask": torch.ones(2, geometry.max_tiles),
        "embedding": torch.zeros(2, PARTS, preset.embedder.width),
    }
    tile_encoder = nn.Sequential(load_backbone(preset, backbone_folder), head.features)
    graphs = [
        (EMBEDDER, load_embedder(preset, embedder_folder), {"pixels": torch.tensor(squares)}, ["embedding", "patches"]),
        (TILE_ENCODER, tile_encoder, {"pixels": torch.tensor(tiles)}, ["features"]),
        (AGGREGATOR, head.aggregator, tile_set, ["logit"]),
    ]
    files: dict[str, dict[str, str]] = {}
    for name, network, example, outputs in track(graphs, "Building the models", console=_console):
        files[name] = {"fp32": f"{name}.onnx"}
        export_graph(network, example, outputs, folder / files[name]["fp32"])

    fp32 = {name: on_onnxruntime.load((folder / stored["fp32"]).read_bytes(), "fp32") for name, stored in files.items()}
    probes = Probes.record(squares, tiles, fp32[EMBEDDER], fp32[TILE_ENCODER])
    np.savez_compressed(folder / PROBES, **probes.arrays)
    for name in track((EMBEDDER, TILE_ENCODER), "Checking int8", console=_console):
        files[name] |= _int8(folder, name, probes, fp32[AGGREGATOR], geometry.max_tiles)
    (folder / PROJECTIONS).write_bytes(preset.projections.read_bytes())
    (folder / SPACE).write_bytes(space)
    (folder / RECIPE).write_bytes(msgspec.json.format(msgspec.json.encode(preset.attribution)))
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(_manifest(folder, preset, files))))


def _int8(folder: Path, name: str, probes: Probes, aggregator: Network, max_tiles: int) -> dict[str, str]:
    """Quantise a network, and keep the result only if it passes the parity gate."""
    path = folder / f"{name}.int8.onnx"
    quantise(folder / f"{name}.onnx", path)
    outputs = on_onnxruntime.load(path.read_bytes(), "int8")(probes.inputs(name))
    parity = probes.compare(outputs, aggregator, max_tiles)
    _console.print(f"{name} in int8 {'passes' if parity.passed else 'is refused'}: {parity}", highlight=False)
    if parity.passed:
        return {"int8": path.name}
    path.unlink()
    return {}


def _manifest(folder: Path, preset: Preset, files: dict[str, dict[str, str]]) -> Manifest:
    hashes = {path.name: _sha256(path) for path in sorted(folder.iterdir())}
    networks = {}
    for name, stored in files.items():
        inputs, outputs = tensor_specs(folder / stored["fp32"])
        networks[name] = NetworkSpec(inputs=inputs, outputs=outputs, files=stored)
    fitted = (preset.detector_head, preset.projections, preset.style_space)
    sources = [preset.embedder_checkpoint, preset.backbone_checkpoint]
    sources += [Source(name=path.name, sha256=_sha256(path), licence="Apache-2.0") for path in fitted]
    encoder = [preset.embedder_checkpoint.sha256, preset.embedder, views.OVERVIEW_AREA, hashes[PROJECTIONS]]
    encoder += [hashes[SPACE], preset.attribution.concepts]
    return Manifest(
        format_version=FORMAT_VERSION,
        preset=preset.name,
        # Of what went in, not of the graphs' bytes: exports on two machines are the same bundle.
        version=short_hash([sources, preset.embedder, preset.detector, preset.geometry]),
        fingerprint=short_hash(encoder),
        sources=sources,
        geometry=preset.geometry,
        networks=networks,
        policy=preset.policy,
        sha256=hashes,
    )


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
