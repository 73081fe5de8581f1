"""Set the gate: how alike DINO and CLIP must find two images for one to be called an imitation of the other."""

import math
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from artunmasked.arrays import Floats
from artunmasked.calibration.bench import Bench
from artunmasked.calibration.scale import FEWEST_TO_TIGHTEN
from artunmasked.clip import ClipEncoder
from artunmasked.matching.encoder import View
from artunmasked.policy import MatchingPolicy

_UNRELATED_STOPPED, _EDITS_STOPPED = 0.9, 0.05


def fit_gate(
    bench: Bench,
    clip: ClipEncoder,
    works: Sequence[View],
    edits: Mapping[str, Sequence[tuple[View, View]]],
    start: MatchingPolicy,
) -> MatchingPolicy:
    """Stop nine in ten pairs of different `works`, or fewer if that would stop over one in twenty of any edit."""
    if len(works) < FEWEST_TO_TIGHTEN:
        return start
    pairs = [each for each in edits.values() if each]
    views = [*works, *(edited for each in pairs for edited, _ in each)]
    by_clip = bench.each("Setting the gate", lambda view: clip.embed([view.pixels])[0], views)

    def bar(vectors: Sequence[Floats]) -> float:
        of = dict(zip(map(id, views), vectors, strict=True))
        originals = np.stack(vectors[: len(works)])
        bars = [np.quantile((originals @ originals.T)[np.triu_indices(len(works), 1)], _UNRELATED_STOPPED)]
        bars += [np.quantile([of[id(one)] @ of[id(other)] for one, other in each], _EDITS_STOPPED) for each in pairs]
        return max(-1.0, math.floor(1e4 * min(bars)) / 1e4)

    return msgspec.structs.replace(start, dino_from=bar([view.vector for view in views]), clip_from=bar(by_clip))
