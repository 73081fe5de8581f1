"""Write any preset's networks and files as a bundle."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import nn

from artunmasked import clip
from artunmasked.arrays import Pixels
from artunmasked.attribution.recipe import RECIPE, Recipe
from artunmasked.bundle import FORMAT_VERSION, MANIFEST, Bundle, ClipView, Geometry, Manifest, NetworkSpec, Source
from artunmasked.demo.painter import paint
from artunmasked.intake import views
from artunmasked.policy import Policy
from artunmasked.runtime import on_onnxruntime
from artunmasked.runtime.network import AGGREGATOR, CLIP, CLIP_OUTPUT, EMBEDDER, TILE_ENCODER, Network
from artunmasked.runtime.parity import PROBES, Probes
from artunmasked_export.checkpoints.hub import file_hash
from artunmasked_export.graphs import export_graph, tensor_specs
from artunmasked_export.quantise import quantise
from artunmasked_export.staging import staged

_PROBE_COUNT = 8
_OUTPUTS = {EMBEDDER: ["embedding", "patches"], TILE_ENCODER: ["features"], CLIP: [CLIP_OUTPUT]}
console = Console(stderr=True)


@dataclass(frozen=True, kw_only=True)
class Contents:
    """A preset with its weights loaded.

    `version` and `fingerprint` are of what went in, not of the graphs' bytes: two machines export the same bundle.
    """

    preset: str
    version: str
    fingerprint: str
    sources: list[Source]
    geometry: Geometry
    encoders: Mapping[str, nn.Module]  # the networks that read pixels
    aggregator: nn.Module
    aggregator_outputs: tuple[str, ...] = ("logit",)
    attribution: Recipe
    policy: Policy
    clip: ClipView | None = None
    calibrates_itself: bool = False


def write_bundle(folder: Path, load: Callable[[Path], Contents]) -> Bundle:
    """Write a bundle to a new or empty folder, whole or not at all. `load` puts the preset's own files in a folder."""
    folder = folder.resolve()
    with staged(folder, "bundle") as staging:
        contents = load(staging)
        files = _write_networks(staging, contents)
        _write_json(staging / RECIPE, contents.attribution)
        _write_json(staging / MANIFEST, _manifest(staging, contents, files))
    return Bundle.open(folder)


def _write_networks(folder: Path, contents: Contents) -> dict[str, dict[str, str]]:
    geometry, pixels = contents.geometry, _painted(contents, range(_PROBE_COUNT))
    files = {name: {"fp32": f"{name}.onnx"} for name in (*contents.encoders, AGGREGATOR)}

    def fp32(name: str) -> Network:
        return on_onnxruntime.load((folder / files[name]["fp32"]).read_bytes(), "fp32")

    for name, network in track(contents.encoders.items(), "Building the models", console=console):
        export_graph(network, {"pixels": torch.tensor(pixels[name])}, _OUTPUTS[name], folder / files[name]["fp32"])
    probes = Probes.record(pixels, {name: fp32(name) for name in pixels})
    np.savez_compressed(folder / PROBES, **probes.arrays)
    tile_set = {
        "features": torch.zeros(2, geometry.max_tiles, probes.arrays["features"].shape[1]),
        "mask": torch.ones(2, geometry.max_tiles),
        "embedding": torch.tensor(probes.arrays["embedding"][:2]),
    }
    export_graph(contents.aggregator, tile_set, list(contents.aggregator_outputs), folder / files[AGGREGATOR]["fp32"])
    examples = _painted(contents, range(_PROBE_COUNT, 2 * _PROBE_COUNT))  # the gate judges on other images
    for name in track((EMBEDDER, TILE_ENCODER), "Checking int8", console=console):
        files[name] |= _int8(folder, name, examples[name], probes, fp32(AGGREGATOR), geometry.max_tiles)
    return files


def _painted(contents: Contents, seeds: range) -> dict[str, Pixels]:
    """Return synthetic pictures as each network reads them."""
    geometry, pictures = contents.geometry, list(map(paint, seeds))
    pixels = {
        EMBEDDER: np.stack([views.resize(picture, geometry.square, geometry.square) for picture in pictures]),
        TILE_ENCODER: np.concatenate([views.tiles(picture, geometry.tile, 1) for picture in pictures]),
    }
    if contents.clip is not None:
        pixels[CLIP] = np.stack([clip.cut(picture, contents.clip) for picture in pictures])
    return pixels


def _int8(
    folder: Path, name: str, examples: Pixels, probes: Probes, aggregator: Network, max_tiles: int
) -> dict[str, str]:
    """Quantise a network, and keep the result only if it passes the parity gate."""
    path = folder / f"{name}.int8.onnx"
    quantise(folder / f"{name}.onnx", path, examples)
    outputs = on_onnxruntime.load(path.read_bytes(), "int8")(probes.inputs(name))
    parity = probes.compare(outputs, aggregator, max_tiles)
    console.print(f"{name} in int8 {'passes' if parity.passed else 'is refused'}: {parity}", highlight=False)
    if parity.passed:
        return {"int8": path.name}
    path.unlink()
    return {}


def _manifest(folder: Path, contents: Contents, files: dict[str, dict[str, str]]) -> Manifest:
    networks = {}
    for name, stored in files.items():
        inputs, outputs = tensor_specs(folder / stored["fp32"])
        networks[name] = NetworkSpec(inputs=inputs, outputs=outputs, files=stored)
    return Manifest(
        format_version=FORMAT_VERSION,
        preset=contents.preset,
        version=contents.version,
        fingerprint=contents.fingerprint,
        sources=contents.sources,
        geometry=contents.geometry,
        networks=networks,
        policy=contents.policy,
        clip=contents.clip,
        calibrates_itself=contents.calibrates_itself,
        sha256={path.name: file_hash(path) for path in sorted(folder.iterdir())},
    )


def _write_json(path: Path, value: object) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value)))
