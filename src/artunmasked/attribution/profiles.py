"""What an artist's works, or the images of a set, have in common. A profile depends on no other."""

import math
from dataclasses import dataclass

import numpy as np

from artunmasked.arrays import Floats
from artunmasked.attribution.recipe import Recipe
from artunmasked.attribution.styles import Styles
from artunmasked_sparse_ops import INDEX_TAGS, MIN_WORKS, QUERY_TAGS, Signature, count_signature

# From how many images a composition has to recur twice, and from how many three times.
_ARTIST_STEPS = (3, 15)
_SET_STEPS = (3, 8)
_TYPICAL = 0.4  # the share of the images that makes an attribute theirs; chance gives a quarter


@dataclass(frozen=True)
class Profile:
    """The mean style vector of some images, the tags that recur in them, and the attributes that are typical."""

    images: int
    mean: Floats
    tags: Signature
    attributes: Signature


def artist_profile(styles: Styles, recipe: Recipe) -> Profile:
    return _profile(styles, recipe, INDEX_TAGS, _ARTIST_STEPS)


def set_profile(styles: Styles, recipe: Recipe) -> Profile:
    return _profile(styles, recipe, QUERY_TAGS, _SET_STEPS)


def _profile(styles: Styles, recipe: Recipe, top: int, steps: tuple[int, int]) -> Profile:
    count = len(styles)
    min_works = 1 + sum(count >= step for step in steps) if recipe.relaxed else MIN_WORKS
    return Profile(
        images=count,
        mean=styles["vector"].mean(axis=0, dtype=np.float64).astype(np.float32),
        tags=count_signature(styles["tags"][:, :top], min_works=min_works, longest=recipe.longest),
        attributes=count_signature(styles["attributes"], min_works=math.ceil(_TYPICAL * count), longest=1),
    )
