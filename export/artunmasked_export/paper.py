"""The `paper` preset: DINOv3, CLIP with a written vocabulary, and SPAI as published.

The weights are the user's choice, so nothing fitted on them can be shipped. What an encoder's outputs share whatever
the picture is measured on synthetic ones at export, and the thresholds on each gallery.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch
from rich.progress import Progress
from torch.nn import functional

from artunmasked.arrays import Floats
from artunmasked.attribution.concepts import Concept
from artunmasked.attribution.recipe import Recipe, Weights
from artunmasked.attribution.space import SPACE, StyleSpace
from artunmasked.attribution.written import VOCABULARY, save_vocabulary
from artunmasked.bundle import Bundle, Geometry, short_hash
from artunmasked.demo.painter import paint
from artunmasked.intake import views
from artunmasked.matching.projections import PROJECTIONS, Projections
from artunmasked.policy import DetectionPolicy, Policy, PublishedRules
from artunmasked.runtime.network import CLIP, EMBEDDER, TILE_ENCODER
from artunmasked_export.checkpoints.clip import Clip, load_clip
from artunmasked_export.checkpoints.dinov3 import load_dinov3
from artunmasked_export.checkpoints.hub import Release
from artunmasked_export.checkpoints.spai import load_spai
from artunmasked_export.networks.embedder import Embedder
from artunmasked_export.presets import COMPACT
from artunmasked_export.vocabulary import SHIPPED, read_vocabulary
from artunmasked_export.writing import Contents, console, write_bundle
from artunmasked_sparse_ops import Rule

# The paper's Table 4. It does not say whose weights it used; these three share one training set.
CLIPS = {
    "ViT-B-16": "laion/CLIP-ViT-B-16-laion2B-s34B-b88K",
    "ViT-L-14": "laion/CLIP-ViT-L-14-laion2B-s32B-b82K",
    "ViT-H-14": "laion/CLIP-ViT-H-14-laion2B-s32B-b79K",
}
_PUBLISHED = PublishedRules()
_POLICY = Policy(
    # No probability reaches 1, so pixels accuse nobody until `calibrate --human` has shown how often they would.
    detection=DetectionPolicy(human_below=0.5, ai_from=1, more_tiles_from=0, more_tiles_below=1),
    # Most of these are in the units of pixels. Calibration replaces the rest, which start from the paper's gate.
    matching=msgspec.structs.replace(
        COMPACT.policy.matching,
        chance_similarity=_PUBLISHED.dino_from,
        dino_from=_PUBLISHED.dino_from,
        clip_from=_PUBLISHED.clip_from,
    ),
)
_ATTRIBUTION = Recipe(
    concepts="written",
    rule=Rule(),
    longest=3,
    relaxed=True,
    weights=Weights(cosine=10, tags=10, size=0, half_size=1, offset=0),  # an even vote, until a gallery fits them
    in_gallery_from=None,
)
_PICTURES = 16
_TOKEN_LENGTH, _STYLE_LENGTH = 128, 384


@dataclass(frozen=True, kw_only=True)
class PaperPreset:
    """`embedder` and `clip` are folders or names on the hub, and `clip` may be one of `CLIPS`. `spai` is a file."""

    spai: Path
    embedder: str = "facebook/dinov3-vits16-pretrain-lvd1689m"
    clip: str = "ViT-B-16"
    vocabulary: Path = SHIPPED
    tiles: int = 5


def build_paper_bundle(folder: Path, preset: PaperPreset) -> Bundle:
    """Write a bundle to a new or empty folder. It appears whole or not at all."""
    return write_bundle(folder, partial(_load, preset))


def _load(preset: PaperPreset, folder: Path) -> Contents:
    captions, spai = read_vocabulary(preset.vocabulary), load_spai(preset.spai)  # the user's own files fail first
    dino = load_dinov3(Release(preset.embedder))
    clip = load_clip(Release(preset.clip if Path(preset.clip).is_dir() else CLIPS.get(preset.clip, preset.clip)))
    save_vocabulary(folder / VOCABULARY, list(captions), _concept_embeddings(clip, captions))
    encoder = [dino.source.sha256, dino.settings, clip.source.sha256, clip.settings, list(captions.items())]
    fingerprint = short_hash([*encoder, views.OVERVIEW_AREA, _PICTURES, _TOKEN_LENGTH, _STYLE_LENGTH])
    projections, space = _plain_projections(dino.embedder, fingerprint)
    np.savez(folder / PROJECTIONS, **vars(projections))
    np.savez(folder / SPACE, **vars(space))
    geometry = Geometry(square=dino.embedder.shape.image, tile=spai.tile, max_tiles=preset.tiles)
    return Contents(
        preset="paper",
        version=short_hash([fingerprint, spai.source.sha256, geometry]),
        fingerprint=fingerprint,
        sources=[dino.source, clip.source, spai.source],
        geometry=geometry,
        encoders={EMBEDDER: dino.embedder, TILE_ENCODER: spai.tile_encoder, CLIP: clip.images},
        aggregator=spai.aggregator,
        attribution=_ATTRIBUTION,
        policy=_POLICY,
        clip=clip.view,
        calibrates_itself=True,
    )


def _concept_embeddings(clip: Clip, captions: Mapping[Concept, list[str]]) -> Floats:
    texts = [text for theirs in captions.values() for text in theirs]
    with Progress(console=console) as progress:
        embeddings = clip.embed_texts(
            texts, partial(progress.advance, progress.add_task("Reading captions", total=len(texts)))
        )
    means = [theirs.mean(dim=0) for theirs in embeddings.split(list(map(len, captions.values())))]
    return functional.normalize(torch.stack(means), dim=-1).numpy()


@torch.inference_mode()
def _plain_projections(embedder: Embedder, name: str) -> tuple[Projections, StyleSpace]:
    """Search by the class token as it is, as the paper does. Centre the rest, and shorten it along random axes."""
    side = embedder.shape.image
    squares = [views.resize(paint(seed), side, side) for seed in range(_PICTURES)]
    # In every turn, so that no place keeps a sky or a ground of its own.
    outputs = [embedder(torch.tensor(np.stack([np.rot90(one, turns) for turns in range(4)]))) for one in squares]
    embeddings, patches = (torch.cat(parts).numpy() for parts in zip(*outputs, strict=True))
    mean, width = embeddings.mean(axis=0).ravel(), patches.shape[-1]
    projections = Projections(
        vector_mean=np.zeros_like(mean),
        vector_axes=np.eye(len(mean), width, dtype=np.float32),
        patch_means=patches.mean(axis=0),
        patch_axes=_random_axes(width, _TOKEN_LENGTH),
    )
    spread = np.sqrt(embeddings.var(axis=0).sum(axis=1)).repeat(width)  # each part counts alike
    axes, none = _random_axes(len(mean), _STYLE_LENGTH) / spread[:, None], np.empty((0, 0), np.float32)
    return projections, StyleSpace(name, mean, axes, centres=none, patch_axes=none)


def _random_axes(width: int, most: int) -> Floats:
    """Return orthonormal axes, along which cosines come out nearly as they were. They are the same on any machine."""
    values = np.random.RandomState(0).normal(size=(width, min(width, most)))  # its stream is frozen, unlike Generator's
    axes, triangle = np.linalg.qr(values)
    return np.asarray(axes * np.sign(triangle.diagonal()), np.float32)
