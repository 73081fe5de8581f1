"""Describes images for the gallery and the matcher."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from artunmasked.arrays import Floats, Pixels, Tensors
from artunmasked.attribution.concepts import Seen
from artunmasked.attribution.styles import StyleEncoder
from artunmasked.bundle import Bundle
from artunmasked.devices import Device
from artunmasked.gallery.descriptions import Description
from artunmasked.intake import views
from artunmasked.matching.projections import PROJECTIONS, Projections, unit
from artunmasked.runtime.network import EMBEDDER, Network


@dataclass(frozen=True)
class View:
    """An image, as the matcher sees it."""

    pixels: Pixels
    vector: Floats
    tokens: Floats  # [patches, token length]


class WorkEncoder:
    """A bundle's embedder and projections. `device` is where its tokens are compared."""

    def __init__(self, bundle: Bundle, embedder: Network, device: Device = "cpu") -> None:
        self.device = device
        self.fingerprint = bundle.manifest.fingerprint
        self.projections = Projections.from_bytes(bundle.read(PROJECTIONS))
        self._side = bundle.manifest.geometry.square
        self._bundle, self._embedder = bundle, embedder

    def look(self, images: Sequence[Pixels]) -> list[View]:
        """Run the embedder on each image."""
        if not images:
            return []
        outputs = self._embed(images)
        return list(map(self.view, images, outputs["embedding"], outputs["patches"]))

    def view(self, image: Pixels, embedding: Floats, patches: Floats) -> View:
        """Return the view of an image that the embedder has already read."""
        return View(image, self.projections.vector(embedding), self.projections.tokens(patches))

    def describe(self, overviews: Sequence[Pixels]) -> list[Description]:
        """Return what the gallery keeps for each image.

        A sketch is the tokens at a byte a value: enough to line two pictures up without running the embedder on
        the reference. Galleries store sketches, so their encoding is part of the bundle's format.
        """
        if not overviews:
            return []
        outputs = self._embed(overviews)
        seen = list(map(Seen, overviews, outputs["embedding"], outputs["patches"]))
        looks = (self.view(each.overview, each.embedding, each.patches) for each in seen)
        return [
            Description(view.vector, np.rint(127 * view.tokens).astype(np.int8).tobytes(), style)
            for view, style in zip(looks, self._styles.describe(seen), strict=True)
        ]

    def read_sketch(self, sketch: bytes) -> Floats:
        """Return a stored sketch's unit tokens."""
        return unit(np.frombuffer(sketch, np.int8).reshape(len(self.projections.patch_means), -1).astype(np.float32))

    @cached_property
    def _styles(self) -> StyleEncoder:
        return StyleEncoder.of(self._bundle, {EMBEDDER: self._embedder})

    def _embed(self, images: Sequence[Pixels]) -> Tensors:
        return self._embedder({"pixels": np.stack([views.resize(image, self._side, self._side) for image in images])})
