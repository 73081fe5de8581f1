"""What goes into the `compact` bundle."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from artunmasked.attribution.recipe import Recipe, Weights
from artunmasked.bundle import Geometry, Source, short_hash
from artunmasked.policy import ErrorRate, MatchingPolicy, Policy
from artunmasked_export.detector_file import read_header
from artunmasked_export.networks.spai import SpaiShape
from artunmasked_export.networks.vit import ViTShape
from artunmasked_sparse_ops import Rule

WEIGHTS = Path(__file__).with_name("weights")
_DETECTOR = WEIGHTS / "compact-detector.safetensors"


@dataclass(frozen=True, kw_only=True)
class Preset:
    """The pretrained networks of a bundle, and what was fitted on top of them.

    A checkpoint's hash is pinned because the shipped weights and thresholds were fitted on exactly those tensors.
    """

    name: str
    embedder: ViTShape
    embedder_checkpoint: Source
    projections: Path
    style_space: Path
    attribution: Recipe
    detector: SpaiShape
    backbone_checkpoint: Source
    detector_weights: Path
    max_tiles: int
    policy: Policy

    @property
    def embedder_name(self) -> str:
        """What a style space or a detector records of the embedder that it was fitted on."""
        return short_hash([self.embedder_checkpoint.sha256, self.embedder])

    @property
    def geometry(self) -> Geometry:
        """How intake is to cut uploads for these networks."""
        return Geometry(square=self.embedder.image, tile=self.detector.backbone.image, max_tiles=self.max_tiles)

    def with_detector(self, path: Path) -> "Preset":
        """Return the preset with another detector, and that detector's thresholds."""
        policy = msgspec.structs.replace(self.policy, detection=read_header(path).policy, error_rate=None)
        return replace(self, detector_weights=path, policy=policy)


COMPACT = Preset(
    name="compact",
    embedder=ViTShape(image=168, patch=14, width=384, depth=12, heads=6),
    embedder_checkpoint=Source(
        name="facebook/dinov2-small",
        sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        licence="Apache-2.0",
    ),
    projections=WEIGHTS / "compact-projections.npz",
    style_space=WEIGHTS / "compact-style.npz",
    attribution=Recipe(
        concepts="learned",
        rule=Rule(weight=0.5),
        longest=2,  # triples rank no better, and make signatures six times as large
        relaxed=True,
        weights=Weights(cosine=15.5, gap=-7.49, tags=0.19, size=-25.57, half_size=35.98, offset=0.33),
        in_gallery_from=0.703,
    ),
    detector=SpaiShape(
        backbone=ViTShape(image=224, patch=16, width=192, depth=3, heads=3),
        patch_step=3,
        projection=96,
        context=128,
        heads=4,
    ),
    backbone_checkpoint=Source(
        name="timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k",
        sha256="fecf81b492bd13ee7a5297cb74d1d417aac8bf7e1b7d96aed89c4691984587ed",
        licence="Apache-2.0",
    ),
    detector_weights=_DETECTOR,
    max_tiles=3,
    policy=Policy(
        detection=read_header(_DETECTOR).policy,
        error_rate=ErrorRate(
            ai_from=0.9032,
            accused=0,
            humans=510,
            images="concept art, illustrations and photographs from sources that the detector was not trained on",
        ),
        matching=MatchingPolicy(
            panels=3,
            candidates=10,
            chance_similarity=0.3,
            min_promise=0.08,
            keypoints_from=0.07,
            min_correlation=0.3,
            min_structure=0.26,
            copy_from=0.8,
            copy_patches_from=0.5,
            imitation_from=0.35,
            steady_up_to=10_000,
            tenfold_rise=0.03,
        ),
    ),
)
