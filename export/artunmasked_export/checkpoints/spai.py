"""SPAI, as its authors' training code saves it. The sizes are read from the file, so Tiny loads as Base does."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from artunmasked.bundle import Source
from artunmasked_export.checkpoints.hub import file_hash
from artunmasked_export.checkpoints.tensors import depth_of, expecting, filled, join_blocks, read_weights, renamed
from artunmasked_export.networks.published_spai import PublishedAggregator, PublishedTileEncoder
from artunmasked_export.networks.vit import ViTShape

_HEAD_WIDTH = 64  # for a file without its configuration
_NAMES = {
    r"^mfvit\.(features_processor\.)?": "",
    r"patch_embed\.proj": "patches",
    r"attn\.([qv])_bias": r"\1.bias",
    r"gamma_(\d)": r"scale\1",
    r"\.(attn|mlp)\.": ".",
    r"^patch_projector\.": "",
    r"^original_features_processor\.alpha": "block_scores",
    r"^original_features_processor\.proj1": "block_context",
    r"^original_features_processor\.proj2": "context",
    r"\.projector\.1\.": ".fc1.",
    r"\.projector\.4\.": ".fc2.",
    r"^to_kv": "keys_and_values",
    r"^to_out\.0": "merge",
    r"^cls_head\.head\.0": "fc1",
    r"^cls_head\.head\.3": "fc2",
    r"^cls_head\.head\.6": "fc3",
}


@dataclass(frozen=True)
class Spai:
    """Both graphs, the side of a tile, the length of its features, and the weights' origin."""

    tile_encoder: PublishedTileEncoder
    aggregator: PublishedAggregator
    tile: int
    features: int
    source: Source


def load_spai(path: Path) -> Spai:
    """Return the detector in a checkpoint, or raise `BundleError`."""
    saved = read_weights(path)
    with expecting(path, "a checkpoint of SPAI"):
        state, config = renamed(saved.get("model", saved), _NAMES), saved.get("config")
        if _setting(config, "MODEL", "FRE", "PROJECTOR_LAST_LAYER_ACTIVATION_TYPE") == "gelu":
            raise ValueError("its projectors end in a GELU, which those of the published configuration do not")
        mask, (width, _, patch, _) = state["frequencies_mask"], state["vit.patches.weight"].shape
        shape = ViTShape(
            image=len(mask),
            patch=patch,
            width=width,
            depth=depth_of(state, "vit.blocks"),
            heads=_setting(config, "MODEL", "VIT", "NUM_HEADS") or width // _HEAD_WIDTH,
        )
        join_blocks(state, "vit.blocks")
        positions = state["vit.pos_embed"]
        state |= {"vit.class_token": state["vit.cls_token"] + positions[:, :1], "vit.positions": positions[:, 1:]}
        tile_encoder = filled(PublishedTileEncoder(shape, mask, state["block_scores"].shape[2]), state)

        state["query"] = state["patch_aggregator"][:, 0]
        (heads, head_width), (hidden, features) = state["query"].shape, state["fc1.weight"].shape
        aggregator = PublishedAggregator(features=features, heads=heads, head_width=head_width, hidden=hidden)
        filled(aggregator, state)
    source = Source(name=path.name, sha256=file_hash(path), licence="see SPAI's, and MFM's, which is non-commercial")
    return Spai(tile_encoder, aggregator, shape.image, features, source)


def _setting(config: Any, *keys: str) -> Any:
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config
