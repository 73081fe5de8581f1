"""The space in which one artist's works lie close together, and the visual concepts that were learned in it."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from artunmasked.arrays import Floats
from artunmasked.attribution.concepts import Concept, Seen
from artunmasked.matching.projections import unit
from artunmasked_sparse_ops.arrays import Integers

SPACE = "style.npz"
_CROP = 0.4  # of each side


@dataclass(frozen=True)
class StyleSpace:
    """The arrays in `SPACE`, and the name of the embedder that they were fitted on."""

    embedder: str
    mean: Floats  # [parts * width]
    axes: Floats  # [parts * width, length]
    centres: Floats  # [concepts, length]
    patch_axes: Floats  # [concepts, width]: how the patches of a concept's images differ from other patches

    @classmethod
    def from_bytes(cls, data: bytes) -> "StyleSpace":
        """Read `SPACE`."""
        arrays = dict(np.load(io.BytesIO(data)))
        return cls(str(arrays.pop("embedder")), **{name: array.astype(np.float32) for name, array in arrays.items()})

    def vector(self, embedding: Floats) -> Floats:
        """Return the unit style vector of a [parts, width] embedding."""
        return unit((embedding.ravel() - self.mean) @ self.axes)


class LearnedConcepts:
    """Clusters of works in the style space. They have numbers for names, and are explained by examples."""

    def __init__(self, space: StyleSpace) -> None:
        self._space = space
        self.concepts = [Concept("visual", str(number)) for number in range(len(space.centres))]

    def score(self, images: Sequence[Seen]) -> Floats:
        return np.stack([self._space.centres @ self._space.vector(image.embedding) for image in images])

    def locate(self, image: Seen, tags: Integers) -> Floats:
        grid = math.isqrt(len(image.patches))
        side = round(_CROP * grid)
        responses = (self._space.patch_axes[tags] @ image.patches.T).reshape(-1, grid, grid)
        windows = sliding_window_view(responses, (1, side, side)).sum(axis=(3, 4, 5))
        places = grid - side + 1
        top, left = np.divmod(windows.reshape(-1, places**2).argmax(axis=1), places)
        return np.asarray(np.stack([left, top, left + side, top + side], axis=1) / grid, np.float32)
