"""Train the two networks that read tiles, once for each fold and once on all samples."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from artunmasked.arrays import Floats, Mask, Pixels
from artunmasked_export.networks.detector import DetectorNetworks
from artunmasked_export.training.detection.chain import turned, worn_crop
from artunmasked_export.training.detection.folds import balance, labels
from artunmasked_export.training.detection.run import Run, Schedule
from artunmasked_export.training.detection.samples import Sample

_CROP = 64
_SMOOTHING = 0.05
_SEVERAL_TILES = 0.2  # of SPAI's images; the rest show one tile, as most uploads do


class _Drawer:
    """Draws one batch for all the models. Each learns from its own part of it, with the classes in balance."""

    def __init__(self, run: Run, samples: Sequence[Sample], sets: Sequence[Mask], batch: int) -> None:
        self._run, self._samples, self._batch = run, samples, batch
        odds = balance(samples).astype(float)
        self._odds = odds / odds.sum()
        self._labels = labels(samples)
        self._weights: Floats = np.stack([balance(samples, among) / balance(samples) for among in sets])

    def draw(self, rng: np.random.Generator) -> tuple[list[Sample], Tensor, Tensor]:
        """Return samples, their labels, and each model's weights for them."""
        chosen = rng.choice(len(self._samples), self._batch, p=self._odds)
        targets = _SMOOTHING + (1 - 2 * _SMOOTHING) * self._run.tensor(self._labels[chosen]).float()
        return [self._samples[index] for index in chosen], targets, self._run.tensor(self._weights[:, chosen])


def _loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits[:, 0], targets, weights)


def _own(weights: Tensor) -> Tensor:
    """Return which rows a model learns from. A batch that has none for it gives it a row of no weight."""
    own = weights > 0
    own[0] |= ~own.any()
    return own


def train_texture(
    run: Run, schedule: Schedule, detectors: Sequence[DetectorNetworks], samples: Sequence[Sample], sets: Sequence[Mask]
) -> None:
    """Train each detector's texture network on small crops of its set, worn anew each time."""
    drawer = _Drawer(run, samples, sets, schedule.batch)
    models = [detector.tile_encoder.texture for detector in detectors]

    def draw(rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        drawn, targets, weights = drawer.draw(rng)
        return run.tensor([worn_crop(rng.choice(each.originals()), rng, _CROP) for each in drawn]), targets, weights

    def loss(index: int, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        crops, targets, weights = batch
        own = _own(weights[index])
        return _loss(models[index](crops[own]), targets[own], weights[index, own])

    run.optimise("texture", schedule, models, draw, loss)


def train_spai(
    run: Run,
    schedule: Schedule,
    detectors: Sequence[DetectorNetworks],
    samples: Sequence[Sample],
    sets: Sequence[Mask],
    *,
    tune_backbone: bool,
) -> None:
    """Train each detector's projectors, context vector, attention and classifier, and if asked its backbone."""
    drawer = _Drawer(run, samples, sets, schedule.batch)
    backbones = [detector.tile_encoder.backbone for detector in detectors]
    models = [
        nn.ModuleList([detector.tile_encoder.spectral, detector.aggregator.attention, *[backbone] * tune_backbone])
        for detector, backbone in zip(detectors, backbones, strict=True)
    ]

    def draw(rng: np.random.Generator) -> list[Tensor]:
        drawn, targets, weights = drawer.draw(rng)
        tiles = [_some_tiles(each, rng) for each in drawn]
        pixels = run.tensor([turned(tile, rng) for own in tiles for tile in own])
        counts = [len(own) for own in tiles]
        mask = run.tensor(np.arange(max(counts)) < np.array(counts)[:, None])
        if tune_backbone:
            return [pixels, mask, targets, weights]
        with torch.no_grad():  # the detectors' backbones are alike, so one pass serves them all
            return [torch.stack(backbones[0](pixels), dim=1), mask, targets, weights]

    def loss(index: int, batch: list[Tensor]) -> Tensor:
        inputs, mask, targets, weights = batch
        own = _own(weights[index])
        inputs, mask = inputs[own.repeat_interleave(mask.sum(dim=1))], mask[own]
        layers = backbones[index](inputs) if tune_backbone else list(inputs.unbind(1))
        features = detectors[index].tile_encoder.spectral(layers)
        padded = features.new_zeros(*mask.shape, features.shape[1]).index_put((mask,), features)
        return _loss(detectors[index].aggregator.attention(padded, mask.float()), targets[own], weights[index, own])

    run.optimise("spai", schedule, models, draw, loss)


def _some_tiles(sample: Sample, rng: np.random.Generator) -> Pixels:
    tiles = rng.permutation(sample.tiles())
    return tiles if rng.random() < _SEVERAL_TILES else tiles[:1]
