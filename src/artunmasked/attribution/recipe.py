"""A bundle's settings for attribution."""

from typing import Literal

import msgspec

from artunmasked.bundle import Bundle
from artunmasked_sparse_ops import PAPER_RULE, Rule

RECIPE = "attribution.json"

SourceName = Literal["learned", "written"]


class Weights(msgspec.Struct, frozen=True, kw_only=True):
    """The log-likelihood ratio that a set is by an artist: `cosine`, `gap`, `tags` and `size` weigh four terms."""

    cosine: float  # of the set's mean style and the artist's
    gap: float = 0  # how far apart the two means are, for how widely the images and the works scatter
    tags: float  # how far TagMatch's score is below the worst, from 0 to 1
    size: float  # means of many works are less noisy, so the same cosine says less
    half_size: float  # the number of works whose mean is half noise
    offset: float


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """The contents of `RECIPE`."""

    concepts: SourceName
    rule: Rule
    longest: int  # 3 for the paper's pairs and triples
    relaxed: bool  # whether a composition needs fewer than the paper's three works where there are few
    weights: Weights
    # The probability from which a set is said to be by someone in the gallery. None if the weights were not fitted.
    in_gallery_from: float | None

    @classmethod
    def of(cls, bundle: Bundle) -> "Recipe":
        """Read a bundle's recipe."""
        return msgspec.json.decode(bundle.read(RECIPE), type=cls)

    def as_published(self) -> "Recipe":
        """Return the paper's recipe for the same concepts: TagMatch alone, which ranks and names nobody."""
        weights = Weights(cosine=0, tags=10, size=0, half_size=1, offset=0)
        return Recipe(
            concepts=self.concepts, rule=PAPER_RULE, longest=3, relaxed=False, weights=weights, in_gallery_from=None
        )
