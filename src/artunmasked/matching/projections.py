"""Linear maps, fitted on paintings, from the embedder's outputs to what matching compares."""

import io
from dataclasses import dataclass

import numpy as np

from artunmasked.arrays import Floats

PROJECTIONS = "projections.npz"


def unit(values: Floats) -> Floats:
    """Scale the last axis to length one."""
    return np.asarray(values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-12), np.float32)


def pooled(embedding: Floats, patches: Floats) -> Floats:
    """Join the class token, which tells the subject, to the mean patch, which tells the surface."""
    return np.concatenate([embedding, unit(patches.mean(axis=-2))], axis=-1)


@dataclass(frozen=True)
class Projections:
    """Whitening takes out what all paintings share, so that what is left tells one from another."""

    vector_mean: Floats  # [2 * width]
    vector_axes: Floats  # [2 * width, vector length]
    # One mean for each position: raw tokens say where they are, which makes any two pictures look aligned.
    patch_means: Floats  # [patches, width]
    patch_axes: Floats  # [width, token length], the strongest first

    @classmethod
    def from_bytes(cls, data: bytes) -> "Projections":
        """Read `PROJECTIONS`."""
        return cls(**{name: array.astype(np.float32) for name, array in np.load(io.BytesIO(data)).items()})

    def vector(self, embedding: Floats, patches: Floats) -> Floats:
        """Return the unit vector to search by."""
        return unit((pooled(embedding, patches) - self.vector_mean) @ self.vector_axes)

    def tokens(self, patches: Floats) -> Floats:
        """Return the unit patch tokens to compare."""
        return unit((patches - self.patch_means) @ self.patch_axes)
