"""A DINOv3 ViT, as transformers or timm saves it."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import torch

from artunmasked.bundle import BundleError, Source
from artunmasked_export.checkpoints.hub import Release
from artunmasked_export.checkpoints.tensors import depth_of, expecting, filled, join_blocks, read_weights, renamed
from artunmasked_export.networks.dinov3 import RotaryViT
from artunmasked_export.networks.embedder import Embedder
from artunmasked_export.networks.vit import Design, ViTShape

_HEAD_WIDTH = 64  # timm's configuration does not count the heads
_NAMES = {
    # transformers
    r"^embeddings\.": "",
    r"^(model\.)?layer\.": "blocks.",
    r"^patch_embeddings": "patches",
    r"attention\.o_proj": "proj",
    r"attention\.([qkv])_proj": r"\1",
    r"layer_scale(\d)\.lambda1": r"scale\1",
    r"mlp\.gate_proj": "gate",
    r"mlp\.up_proj": "fc1",
    r"mlp\.down_proj": "fc2",
    # timm
    r"^reg_token": "register_tokens",
    r"^patch_embed\.proj": "patches",
    r"attn\.([qkv])_bias": r"\1.bias",
    r"gamma_(\d)": r"scale\1",
    r"mlp\.fc1_g": "gate",
    r"mlp\.fc1_x": "fc1",
    r"(attn|mlp)\.": "",
}

Colour = tuple[float, float, float]


class _Size(msgspec.Struct):
    height: int


class _Preprocessor(msgspec.Struct):
    size: _Size
    image_mean: Colour
    image_std: Colour


class _TimmPreprocessor(msgspec.Struct):
    input_size: tuple[int, int, int]
    mean: Colour
    std: Colour


class _Config(msgspec.Struct):
    """Either library's `config.json`. timm's `global_pool` is not read: it averages, where DINOv3 has a class token."""

    model_type: str = ""
    num_attention_heads: int | None = None
    hidden_act: Literal["gelu", "silu"] = "gelu"
    layer_norm_eps: float = 1e-5
    rope_theta: float = 100.0
    architecture: str = ""
    pretrained_cfg: _TimmPreprocessor | None = None


@dataclass(frozen=True)
class Dino:
    """The embedder, its weights' origin, and all else that its outputs depend on."""

    embedder: Embedder
    source: Source
    settings: object


def load_dinov3(release: Release) -> Dino:
    """Return the embedder at the model's own input size and normalisation, or raise `BundleError`."""
    config = release.config("config.json", _Config)
    if config.model_type == "dinov3_vit":
        theirs = release.config("preprocessor_config.json", _Preprocessor)
        side, mean, std = theirs.size.height, theirs.image_mean, theirs.image_std
    elif (
        (timms := config.pretrained_cfg) and config.architecture.startswith("vit_") and "dinov3" in config.architecture
    ):
        side, mean, std = timms.input_size[1], timms.mean, timms.std
    else:
        found = config.model_type or config.architecture or "of no known kind"
        raise BundleError(f"{release.place} is {found}, and this preset's embedder is a DINOv3 ViT")
    path = release.file("model.safetensors")
    with expecting(path, "a DINOv3 ViT"):
        state = renamed(read_weights(path), _NAMES)
        width, _, patch, _ = state["patches.weight"].shape
        heads = config.num_attention_heads or width // _HEAD_WIDTH
        shape = ViTShape(image=side, patch=patch, width=width, depth=depth_of(state), heads=heads)
        design = Design(
            hidden=state["blocks.0.fc2.weight"].shape[1],
            activation="swiglu" if "blocks.0.gate.weight" in state else "gelu",
            epsilon=config.layer_norm_eps,
        )
        join_blocks(state)
        state["prefix"] = torch.cat([state["cls_token"], state["register_tokens"]], dim=1)
        vit = RotaryViT(shape, design, registers=state["register_tokens"].shape[1], base=config.rope_theta)
        embedder = Embedder(shape, filled(vit, state), epsilon=design.epsilon, mean=mean, std=std)
        filled(embedder.norm, {kind: state[f"norm.{kind}"] for kind in ("weight", "bias")})
    return Dino(embedder.eval(), release.source(path, "DINOv3 License"), [shape, design, config.rope_theta, mean, std])
