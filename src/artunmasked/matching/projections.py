"""Linear maps from the embedder's outputs to what matching compares.

They are trained on paintings under random crops, turns, tints and restylings, to keep what those leave alone.
"""

import io
from dataclasses import dataclass

import numpy as np

from artunmasked.arrays import Floats

PROJECTIONS = "projections.npz"


def unit(values: Floats) -> Floats:
    """Scale the last axis to length one."""
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-12), np.float32)


@dataclass(frozen=True)
class Projections:
    """The arrays in `PROJECTIONS`."""

    vector_mean: Floats  # [parts * width]
    vector_axes: Floats  # [parts * width, vector length]
    # One mean for each position: raw tokens say where they are, which makes any two pictures look aligned.
    patch_means: Floats  # [patches, width]
    patch_axes: Floats  # [width, token length]

    @classmethod
    def from_bytes(cls, data: bytes) -> "Projections":
        """Read `PROJECTIONS`."""
        return cls(**{name: array.astype(np.float32) for name, array in np.load(io.BytesIO(data)).items()})

    def vector(self, embedding: Floats) -> Floats:
        """Return the unit vector to search by, for each [parts, width]."""
        return unit((embedding.reshape(*embedding.shape[:-2], -1) - self.vector_mean) @ self.vector_axes)

    def tokens(self, patches: Floats) -> Floats:
        """Return the unit patch tokens to compare, less their mean: what all of a picture's patches share is style."""
        projected = (patches - self.patch_means) @ self.patch_axes
        return unit(projected - projected.mean(axis=-2, keepdims=True))
