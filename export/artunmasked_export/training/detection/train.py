"""`artunmasked train`, from labelled images to a detector's file."""

import hashlib
import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import torch

from artunmasked.arrays import Mask
from artunmasked.bundle import short_hash
from artunmasked.calibration.detection import require_enough
from artunmasked_export.detector_file import Header, read_header, save_detector
from artunmasked_export.networks.detector import DetectorNetworks
from artunmasked_export.presets import Preset
from artunmasked_export.pretrained import load_backbone, load_detector, load_embedder
from artunmasked_export.training.detection import held_out, mfm
from artunmasked_export.training.detection.errors import TrainingError
from artunmasked_export.training.detection.folds import assign_folds, balance, labels, training_sets
from artunmasked_export.training.detection.linear import fit_probe
from artunmasked_export.training.detection.run import Run, Schedule, whole
from artunmasked_export.training.detection.samples import Example, Sample, extract_all
from artunmasked_export.training.detection.spai import train_spai

DETECTOR = "detector.safetensors"
REPORT = "report.json"
FEWEST_IMAGES = 12  # of each class

_BATCH = 16
_LEARNING_RATE = 1e-3
_TUNING_RATE = 3e-4  # for weights that have been trained before


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What to train, and for how many passes over the images."""

    from_scratch: bool  # or else from the preset's detector
    mfm_epochs: float
    spai_epochs: float
    tune_backbone: bool
    false_accusation_rate: float


def train(
    preset: Preset,
    examples: Sequence[Example],
    recipe: Recipe,
    run: Run,
    skip: Callable[[Example, str], None],
    *,
    embedder_folder: Path | None = None,
    backbone_folder: Path | None = None,
) -> held_out.Report:
    """Write `DETECTOR` and `REPORT` to the run's folder. `skip` is told of each image that is left out, and why."""
    _require_enough(examples, recipe)
    torch.manual_seed(run.seed)
    backbone = load_backbone(preset, backbone_folder)
    if recipe.from_scratch:
        start = DetectorNetworks(backbone, preset.detector, preset.embedder.width)
    else:
        start = load_detector(preset, backbone)
    samples = extract_all(run, preset, load_embedder(preset, embedder_folder), examples, skip)
    _require_enough(samples, recipe)
    base = "" if recipe.from_scratch else hashlib.sha256(preset.detector_weights.read_bytes()).hexdigest()
    listed = [(sample.file.name, sample.generated, sample.source) for sample in samples]
    run = replace(run, inputs=short_hash([base, preset.detector, listed]))

    folds = assign_folds(samples)
    run, detectors = _fit(run, start.to(run.device).eval(), samples, training_sets(folds), recipe)
    readings = held_out.read_held_out(run, detectors, samples, folds)
    report = held_out.calibrate(detectors[-1].aggregator.fusion, readings, samples, folds, recipe.false_accusation_rate)

    inherited = not recipe.from_scratch and read_header(preset.detector_weights).own_backbone
    own_backbone = inherited or recipe.tune_backbone or recipe.mfm_epochs > 0
    with whole(run.folder / DETECTOR) as file:
        header = Header(embedder=preset.embedder_name, own_backbone=own_backbone, policy=report.policy)
        save_detector(detectors[-1], header, file)
    with whole(run.folder / REPORT) as file:
        file.write_bytes(msgspec.json.format(msgspec.json.encode(report)))
    return report


def _fit(
    run: Run, start: DetectorNetworks, samples: Sequence[Sample], sets: Sequence[Mask], recipe: Recipe
) -> tuple[Run, list[DetectorNetworks]]:
    """Return a detector for each set, and the run named for all that went into them."""

    def schedule(epochs: float, rate: float) -> Schedule:
        return Schedule(steps=math.ceil(epochs * len(samples) / _BATCH), batch=_BATCH, learning_rate=rate)

    mfm.pretrain(run, schedule(recipe.mfm_epochs, _TUNING_RATE), start.tile_encoder.backbone, samples)
    run = replace(run, inputs=short_hash([run.inputs, recipe.mfm_epochs, recipe.spai_epochs, recipe.tune_backbone]))
    detectors = [deepcopy(start) for _ in sets]
    rate = _LEARNING_RATE if recipe.from_scratch and not recipe.tune_backbone else _TUNING_RATE
    train_spai(run, schedule(recipe.spai_epochs, rate), detectors, samples, sets, tune_backbone=recipe.tune_backbone)
    embeddings = np.stack([sample.embedding() for sample in samples])
    for detector, among in zip(detectors, sets, strict=True):
        fit_probe(detector.aggregator.probe, embeddings, labels(samples), balance(samples, among))
    return run, detectors


def _require_enough(images: Sequence[Example | Sample], recipe: Recipe) -> None:
    generated = sum(image.generated for image in images)
    if min(generated, len(images) - generated) < FEWEST_IMAGES:
        raise TrainingError(
            f"training needs at least {FEWEST_IMAGES} usable images of each kind, and there are "
            f"{len(images) - generated:,} human and {generated:,} generated: add more"
        )
    require_enough(len(images) - generated, recipe.false_accusation_rate)
