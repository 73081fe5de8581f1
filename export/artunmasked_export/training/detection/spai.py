"""Train SPAI, once for each fold and once on all samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from artunmasked.arrays import Mask, Pixels
from artunmasked_export.networks.detector import DetectorNetworks
from artunmasked_export.training.detection.chain import worn
from artunmasked_export.training.detection.folds import balance, labels
from artunmasked_export.training.detection.run import Run, Schedule
from artunmasked_export.training.detection.samples import Sample

_SMOOTHING = 0.05
_STATISTICS_RENEWALS = 25
_SEVERAL_TILES = 0.2  # of the images; the rest show one tile, as most uploads do


class _Batch(NamedTuple):
    tiles: Tensor  # of all the images, one after another: their pixels, or a frozen backbone's tokens
    mask: Tensor  # [images, tiles]
    targets: Tensor
    weights: Tensor  # [detectors, images], and zero where a detector holds the image out


def train_spai(
    run: Run,
    schedule: Schedule,
    detectors: Sequence[DetectorNetworks],
    samples: Sequence[Sample],
    sets: Sequence[Mask],
    *,
    tune_backbone: bool,
) -> None:
    """Train each detector's projectors, context vector, attention and classifier on its own set of samples."""
    odds, targets = balance(samples).astype(float), np.where(labels(samples), 1 - _SMOOTHING, _SMOOTHING)
    weights = np.stack([balance(samples, among) / odds for among in sets])

    def draw(rng: np.random.Generator) -> _Batch:
        chosen = rng.choice(len(samples), schedule.batch, p=odds / odds.sum())
        drawn = [_some_tiles(samples[index], rng) for index in chosen]
        counts = np.array([len(own) for own in drawn])
        tiles = run.tensor([worn(tile, rng) for own in drawn for tile in own])
        if not tune_backbone:
            with torch.no_grad():  # the detectors' backbones are alike, so one pass serves them all
                tiles = torch.stack(detectors[0].tile_encoder.backbone(tiles), dim=1)
        mask = run.tensor(np.arange(counts.max()) < counts[:, None])
        return _Batch(tiles, mask, run.tensor(targets[chosen]).float(), run.tensor(weights[:, chosen]).float())

    def loss(index: int, batch: _Batch) -> Tensor:
        encoder, own = detectors[index].tile_encoder, batch.weights[index] > 0
        own[:2] |= own.sum() < 2  # standardising takes two rows, if need be of no weight
        tiles, mask = batch.tiles[own.repeat_interleave(batch.mask.sum(dim=1))], batch.mask[own]
        features = encoder(tiles) if tune_backbone else encoder.spectral(tiles.unbind(1))
        padded = features.new_zeros(*mask.shape, features.shape[1]).index_put((mask,), features)
        logits = detectors[index].aggregator.attention(padded, mask.float())
        return functional.binary_cross_entropy_with_logits(logits[:, 0], batch.targets[own], batch.weights[index, own])

    for each in detectors:  # however short the run, its running statistics have to be those of its end
        each.tile_encoder.spectral.standardise.momentum = min(0.5, _STATISTICS_RENEWALS / max(1, schedule.steps))
    trained = [
        nn.ModuleList([each.tile_encoder if tune_backbone else each.tile_encoder.spectral, each.aggregator.attention])
        for each in detectors
    ]
    run.optimise("spai", schedule, trained, draw, loss)


def _some_tiles(sample: Sample, rng: np.random.Generator) -> Pixels:
    tiles = sample.tiles()
    return tiles if rng.random() < _SEVERAL_TILES else tiles[[rng.integers(len(tiles))]]
