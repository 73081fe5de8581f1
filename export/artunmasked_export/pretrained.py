"""Fetch published checkpoints and load them into our networks."""

import hashlib
import math
from pathlib import Path

import torch
from safetensors.torch import load, load_file
from torch import Tensor
from torch.nn import functional

from artunmasked.bundle import BundleError, Source
from artunmasked_export.checkpoints.hub import download
from artunmasked_export.detector_file import BACKBONE, read_header
from artunmasked_export.networks.detector import DetectorNetworks
from artunmasked_export.networks.embedder import Embedder
from artunmasked_export.networks.spai import SpectralBackbone
from artunmasked_export.networks.vit import ViTShape
from artunmasked_export.presets import Preset

State = dict[str, Tensor]
_FILE = "model.safetensors"


def read_checkpoint(checkpoint: Source, folder: Path | None = None) -> State:
    """Return a checkpoint's tensors, from a local folder if one is given and else from the Hugging Face hub."""
    try:
        path = folder / _FILE if folder else download(checkpoint.name, _FILE)
        data = path.read_bytes()
    except Exception as error:  # the hub client's failures share no base class
        raise BundleError(
            f"cannot get the weights of {checkpoint.name} ({error}). Without network access, pass a finished bundle "
            f"with --bundle, or give `artunmasked export` a folder that holds their {_FILE}"
        ) from error
    if hashlib.sha256(data).hexdigest() != checkpoint.sha256:
        raise BundleError(f"{path} is not the {checkpoint.name} that this preset was fitted on: download it again")
    return load(data)


def load_embedder(preset: Preset, folder: Path | None = None) -> Embedder:
    """Return the preset's DINOv2."""
    return embedder_from(read_checkpoint(preset.embedder_checkpoint, folder), preset.embedder)


def load_backbone(preset: Preset, folder: Path | None = None) -> SpectralBackbone:
    """Return the preset's SPAI backbone: the first blocks of a ViT saved by timm."""
    published = read_checkpoint(preset.backbone_checkpoint, folder)
    backbone = SpectralBackbone(preset.detector)
    state = _stem(published["cls_token"], published["pos_embed"], preset.detector.backbone)
    for name, tensor in published.items():
        state[name.replace("attn.", "").replace("mlp.", "").replace("patch_embed.proj", "patches")] = tensor
    backbone.vit.load_state_dict({name: state[name] for name in backbone.vit.state_dict()})
    return backbone.eval()


def load_detector(preset: Preset, backbone: SpectralBackbone) -> DetectorNetworks:
    """Return the preset's detector. If its file holds a backbone, that is loaded over the published one."""
    path = preset.detector_weights
    if read_header(path).embedder != preset.embedder_name:
        raise BundleError(f"{path} was trained with another embedder: train it again")
    detector = DetectorNetworks(backbone, preset.detector, preset.embedder.width)
    try:
        detector.load_state_dict(backbone.state_dict(prefix=BACKBONE) | load_file(path))
    except RuntimeError as error:
        raise BundleError(f"{path} was trained for another release's networks: train it again") from error
    return detector.eval()


def embedder_from(published: State, shape: ViTShape) -> Embedder:
    """Build the embedder from a DINOv2 saved by transformers."""
    embedder = Embedder(shape)
    state = _stem(published["embeddings.cls_token"], published["embeddings.position_embeddings"], shape)
    for kind in ("weight", "bias"):
        state[f"patches.{kind}"] = published[f"embeddings.patch_embeddings.projection.{kind}"]
        for index in range(shape.depth):
            ours, theirs = f"blocks.{index}", f"encoder.layer.{index}"
            parts = [published[f"{theirs}.attention.attention.{part}.{kind}"] for part in ("query", "key", "value")]
            state[f"{ours}.qkv.{kind}"] = torch.cat(parts)
            state[f"{ours}.fc1.{kind}"] = published[f"{theirs}.mlp.fc1.{kind}"]
            for number, layer, source in ((1, "proj", "attention.output.dense"), (2, "fc2", "mlp.fc2")):
                state[f"{ours}.norm{number}.{kind}"] = published[f"{theirs}.norm{number}.{kind}"]
                # LayerScale multiplies each output of the layer before it, so it folds into that layer.
                scale = published[f"{theirs}.layer_scale{number}.lambda1"]
                tensor = published[f"{theirs}.{source}.{kind}"]
                state[f"{ours}.{layer}.{kind}"] = tensor * (scale[:, None] if kind == "weight" else scale)
    embedder.vit.load_state_dict(state)
    embedder.norm.load_state_dict({kind: published[f"layernorm.{kind}"] for kind in ("weight", "bias")})
    return embedder.eval()


def _stem(class_token: Tensor, positions: Tensor, shape: ViTShape) -> State:
    """Resample the position table to our grid, and add the class token's position to it once and for all."""
    side = math.isqrt(positions.shape[1] - 1)
    table = positions[:, 1:].transpose(1, 2).unflatten(2, (side, side))
    table = functional.interpolate(table, size=(shape.grid, shape.grid), mode="bicubic")
    return {"class_token": class_token + positions[:, :1], "positions": table.flatten(2).transpose(1, 2)}
