"""Read each sample with the detector that never saw it, and fit the fusion and the thresholds on those readings.

A detector is far surer on the sources that it trained on than on any other, and uploads are always from others.
"""

from collections.abc import Sequence
from functools import partial

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from torch import nn

from artunmasked.arrays import Floats, Mask
from artunmasked.calibration.detection import Reading, detection_policy, fit_accusations
from artunmasked.evaluation.rates import Rate
from artunmasked.policy import DetectionPolicy
from artunmasked_export.networks.detector import READINGS, DetectorNetworks
from artunmasked_export.training.detection.folds import FOLDS, balance, labels
from artunmasked_export.training.detection.linear import fit_fusion
from artunmasked_export.training.detection.run import Run, side_by_side, whole
from artunmasked_export.training.detection.samples import Sample

# `human` goes to this share of human work, or to more while it goes to no more than that share of generated images.
_HUMAN_CLEARED = 0.88
_GENERATED_CLEARED = 0.05
_SAVED_TOGETHER = 256


class SourceLabels(msgspec.Struct, frozen=True, kw_only=True):
    """How a source's images were labelled while its fold was held out."""

    source: str
    generated: bool
    fold: int | None  # none if it was dealt out by image
    ai: Rate
    uncertain: Rate


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """The thresholds, and how the folds' detectors fared on what they had not seen."""

    policy: DetectionPolicy
    auc: dict[str, list[float]]  # of each reading and of the fusion, for each fold
    sources: list[SourceLabels]


def read_held_out(
    run: Run, detectors: Sequence[DetectorNetworks], samples: Sequence[Sample], folds: NDArray[np.int_]
) -> Floats:
    """Return [samples, 2, readings]: from the first tile, and from all."""
    parts = []
    with run.progress("Reading held-out images", len(samples)) as advance, side_by_side() as pool:
        for start in range(0, len(samples), _SAVED_TOGETHER):
            file, chosen = run.file(f"readings-{start}", ".npy"), slice(start, start + _SAVED_TOGETHER)
            if not file.exists():
                readings = pool.map(partial(_read, run), [detectors[fold] for fold in folds[chosen]], samples[chosen])
                with whole(file) as unfinished, unfinished.open("wb") as stream:
                    np.save(stream, list(readings))
            parts.append(np.load(file))
            advance(len(parts[-1]))
    return np.concatenate(parts)


@torch.inference_mode()
def _read(run: Run, detector: DetectorNetworks, sample: Sample) -> Floats:
    features = detector.tile_encoder(run.tensor(sample.tiles()))
    mask = features.new_ones(2, len(features))
    mask[0, 1:] = 0
    _, readings = detector.aggregator(features.expand(2, -1, -1), mask, run.tensor([sample.embedding()] * 2))
    return np.asarray(readings.cpu())


def calibrate(
    fusion: nn.Linear, readings: Floats, samples: Sequence[Sample], folds: NDArray[np.int_], rate: float
) -> Report:
    """Fit the fusion for even odds, and set thresholds that accuse at most `rate` of such human work."""
    generated = labels(samples)
    fit_fusion(fusion, readings[:, 0], generated, balance(samples))
    with torch.no_grad():
        both = expit(fusion(fusion.weight.new_tensor(readings))[..., 0].cpu().numpy().astype(float))
    fused = [Reading(*pair) for pair in both.tolist()]
    clearing = max(
        np.quantile(both[~generated, 0], _HUMAN_CLEARED), np.quantile(both[generated, 0], _GENERATED_CLEARED)
    )
    human = [fused[index] for index in np.flatnonzero(~generated)]
    policy = fit_accusations(human, rate, detection_policy(human_below=float(clearing), ai_from=1))

    probabilities = np.array([reading.probability(policy) for reading in fused])
    accused, cleared = probabilities >= policy.ai_from, probabilities < policy.human_below
    sources = np.array([sample.source for sample in samples])

    def source_labels(is_generated: bool, source: str) -> SourceLabels:
        own: Mask = (generated == is_generated) & (sources == source)
        fold, *others = set(folds[own].tolist())
        ai, uncertain = (Rate.of(given[own].sum(), own.sum()) for given in (accused, ~accused & ~cleared))
        return SourceLabels(
            source=source, generated=is_generated, fold=None if others else fold, ai=ai, uncertain=uncertain
        )

    scores = {**dict(zip(READINGS, readings[:, 0].T, strict=True)), "fusion": probabilities}
    return Report(
        policy=policy,
        auc={
            name: [float(roc_auc_score(generated[folds == fold], values[folds == fold])) for fold in range(FOLDS)]
            for name, values in scores.items()
        },
        sources=[source_labels(*key) for key in sorted({(sample.generated, sample.source) for sample in samples})],
    )
