"""Describes images for the gallery and the matcher."""

from collections.abc import Sequence

import numpy as np

from artunmasked.arrays import Floats, Pixels, Tensors
from artunmasked.bundle import Bundle
from artunmasked.gallery.descriptions import Description
from artunmasked.intake import views
from artunmasked.matching.projections import PROJECTIONS, Projections, unit
from artunmasked.runtime.network import Network

# A sketch is the strongest axes of each patch token, at a byte each: enough to line two pictures up without
# running the embedder on the reference. Galleries store sketches, so their encoding is part of the bundle's format.
_SKETCH_AXES = 64


def sketch_tokens(tokens: Floats) -> Floats:
    """Cut tokens down to what a sketch keeps, less their mean: what all of a picture's patches share is its style."""
    kept = tokens[..., :_SKETCH_AXES]
    return unit(kept - kept.mean(axis=-2, keepdims=True))


def read_sketch(sketch: bytes) -> Floats:
    """Return a stored sketch's unit tokens."""
    return unit(np.frombuffer(sketch, np.int8).reshape(-1, _SKETCH_AXES).astype(np.float32))


class WorkEncoder:
    """A bundle's embedder and projections."""

    def __init__(self, bundle: Bundle, embedder: Network) -> None:
        self.fingerprint = bundle.manifest.fingerprint
        self.projections = Projections.from_bytes(bundle.read(PROJECTIONS))
        self._side = bundle.manifest.geometry.square
        self._embedder = embedder

    def describe(self, overviews: Sequence[Pixels]) -> list[Description]:
        """Return what the gallery keeps for each image."""
        if not overviews:
            return []
        outputs = self._embed(overviews)
        vectors = self.projections.vector(outputs["embedding"], outputs["patches"])
        sketches = np.rint(127 * sketch_tokens(self.projections.tokens(outputs["patches"]))).astype(np.int8)
        return [Description(vector, sketch.tobytes()) for vector, sketch in zip(vectors, sketches, strict=True)]

    def tokens(self, images: Sequence[Pixels]) -> Floats:
        """Return the images' patch tokens in full: [images, patches, token length]."""
        return self.projections.tokens(self._embed(images)["patches"])

    def _embed(self, images: Sequence[Pixels]) -> Tensors:
        return self._embedder({"pixels": np.stack([views.resize(image, self._side, self._side) for image in images])})
