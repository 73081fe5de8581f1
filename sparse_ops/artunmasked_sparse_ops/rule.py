"""How TagMatch scores an artist. Lower is closer."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from artunmasked_sparse_ops.arrays import Doubles, Integers

RarityScale = Literal["count", "share", "log"]
MAX_K = 64  # as in tagmatch.cu


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A shared tag scores `weight * rarity + (1 - weight) * deviation`, and an artist the mean of their best `k`.

    Rarity is the number of artists who have the tag: as a `count`, as a `share` of all artists, or as the `log` of
    the count over the log of all. An artist with fewer than `min_shared` tags in common is left out. For the others,
    each tag short of `k` gets the worst score that a tag could have.
    """

    weight: float = 0.5  # the paper's lambda
    rarity: RarityScale = "log"
    k: int = 10
    min_shared: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.weight <= 1:
            raise ValueError(f"weight must be from 0 to 1, not {self.weight}")
        if self.rarity not in get_args(RarityScale):
            raise ValueError(f"rarity must be one of {', '.join(get_args(RarityScale))}, not {self.rarity!r}")
        if not 1 <= self.min_shared <= self.k <= MAX_K:
            raise ValueError(f"expected 1 <= min_shared <= k <= {MAX_K}, not {self.min_shared} and {self.k}")

    def floors(self, rarity: Integers, artist_count: int) -> Doubles:
        """Return what tags of this rarity score with no deviation."""
        counts = rarity.astype(np.float64)
        if self.rarity == "log":
            counts = np.log(counts) / math.log(max(2, artist_count))
        elif self.rarity == "share":
            counts /= max(1, artist_count)
        return self.weight * counts

    def worst(self, artist_count: int) -> float:
        return self.weight * (artist_count if self.rarity == "count" else 1) + (1 - self.weight)


PAPER_RULE = Rule(rarity="count", min_shared=10)  # section 5.3
