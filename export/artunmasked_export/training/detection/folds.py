"""Which samples each fold holds out, and how much each sample weighs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from artunmasked.arrays import Floats, Mask
from artunmasked_export.training.detection.samples import Sample

FOLDS = 3


def labels(samples: Sequence[Sample]) -> Mask:
    return np.array([sample.generated for sample in samples])


def has_sources(samples: Sequence[Sample], *, generated: bool) -> bool:
    """Return whether a class comes from enough sources for each fold to hold out whole ones."""
    return len({sample.source for sample in samples if sample.generated == generated}) >= FOLDS


def assign_folds(samples: Sequence[Sample]) -> NDArray[np.int_]:
    """Return each sample's fold. Each class's sources go, largest first, to the fold that has least of that class.

    A class with too few sources is dealt out by image.
    """
    folds = np.zeros(len(samples), int)
    for generated in (False, True):
        members = np.flatnonzero(labels(samples) == generated)
        whole = has_sources(samples, generated=generated)
        groups = [samples[index].source if whole else str(index) for index in members]
        loads, chosen = np.zeros(FOLDS, int), {}
        for group, size in sorted(Counter(groups).items(), key=lambda item: (-item[1], item[0])):
            chosen[group] = loads.argmin()
            loads[chosen[group]] += size
        folds[members] = [chosen[group] for group in groups]
    return folds


def training_sets(folds: NDArray[np.int_]) -> list[Mask]:
    """Return what each fold's model learns from, and last all samples, for the model that is kept."""
    return [folds != fold for fold in range(FOLDS + 1)]


def balance(samples: Sequence[Sample], among: Mask | None = None) -> Floats:
    """Return weights that sum to one: half for each class, and for each source by the root of its size."""
    sizes = Counter((sample.generated, sample.source) for sample in samples)
    weights = np.array([sizes[sample.generated, sample.source] ** -0.5 for sample in samples], np.float32)
    if among is not None:
        weights *= among
    for members in (labels(samples), ~labels(samples)):
        weights[members] /= 2 * weights[members].sum()
    return weights
