"""Build the `compact` bundle from published and shipped weights."""

from functools import partial
from pathlib import Path

from artunmasked.attribution.space import SPACE, StyleSpace
from artunmasked.bundle import Bundle, BundleError, Source, short_hash
from artunmasked.intake import views
from artunmasked.matching.projections import PROJECTIONS
from artunmasked.runtime.network import EMBEDDER, TILE_ENCODER
from artunmasked_export.checkpoints.hub import file_hash
from artunmasked_export.presets import COMPACT, WEIGHTS, Preset
from artunmasked_export.pretrained import load_backbone, load_detector, load_embedder
from artunmasked_export.writing import Contents, write_bundle


def build_bundle(
    folder: Path, preset: Preset = COMPACT, *, embedder_folder: Path | None = None, backbone_folder: Path | None = None
) -> Bundle:
    """Write a bundle to a new or empty folder. It appears whole or not at all."""
    return write_bundle(folder, partial(_load, preset, embedder_folder, backbone_folder))


def _load(preset: Preset, embedder_folder: Path | None, backbone_folder: Path | None, folder: Path) -> Contents:
    space = preset.style_space.read_bytes()
    if StyleSpace.from_bytes(space).embedder != preset.embedder_name:
        raise BundleError(
            f"{preset.style_space} was fitted on another embedder: `python -m artunmasked_export.training styles` "
            "fits it again"
        )
    (folder / SPACE).write_bytes(space)
    (folder / PROJECTIONS).write_bytes(preset.projections.read_bytes())
    detector = load_detector(preset, load_backbone(preset, backbone_folder))

    fitted = (preset.detector_weights, preset.projections, preset.style_space)
    sources = [preset.embedder_checkpoint, preset.backbone_checkpoint]
    sources += [
        Source(name=path.name, sha256=file_hash(path), licence="Apache-2.0" if path.parent == WEIGHTS else "unstated")
        for path in fitted
    ]
    encoder = [preset.embedder_checkpoint.sha256, preset.embedder, views.OVERVIEW_AREA, file_hash(preset.projections)]
    encoder += [file_hash(preset.style_space), preset.attribution.concepts]
    return Contents(
        preset=preset.name,
        version=short_hash([sources, preset.embedder, preset.detector, preset.geometry]),
        fingerprint=short_hash(encoder),
        sources=sources,
        geometry=preset.geometry,
        encoders={EMBEDDER: load_embedder(preset, embedder_folder), TILE_ENCODER: detector.tile_encoder},
        aggregator=detector.aggregator,
        aggregator_outputs=("logit", "readings"),
        attribution=preset.attribution,
        policy=preset.policy,
    )
