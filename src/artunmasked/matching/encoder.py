"""Describes images for the gallery and the matcher."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from artunmasked.arrays import Floats, Pixels, Tensors
from artunmasked.attribution.concepts import Seen
from artunmasked.attribution.styles import StyleEncoder
from artunmasked.bundle import Bundle
from artunmasked.clip import ClipEncoder
from artunmasked.devices import Device
from artunmasked.gallery.descriptions import Description
from artunmasked.intake import views
from artunmasked.matching.projections import PROJECTIONS, Projections, unit
from artunmasked.runtime.network import CLIP, EMBEDDER, Network, Networks
from artunmasked_client.results import GlobalCosines

_CLIP_TYPE = np.dtype("<f2")


@dataclass(frozen=True)
class View:
    """An image, as the matcher sees it."""

    pixels: Pixels
    vector: Floats
    tokens: Floats  # [patches, token length]


def global_cosines(similarity: float, upload: Floats, reference: Floats) -> GlobalCosines:
    """Join a search's similarity, which is by DINO's class token, with that of two CLIP embeddings."""
    clip = float(upload @ reference)
    return GlobalCosines(dino=round(similarity, 4), clip=round(clip, 4), combined=round((similarity + clip) / 2, 4))


class WorkEncoder:
    """A bundle's embedder and projections, and its CLIP if it has one. `device` is where its tokens are compared."""

    def __init__(self, bundle: Bundle, embedder: Network, device: Device = "cpu", clip: Network | None = None) -> None:
        self.device = device
        self.fingerprint = bundle.manifest.fingerprint
        self.projections = Projections.from_bytes(bundle.read(PROJECTIONS))
        self._side = bundle.manifest.geometry.square
        self.bundle = bundle
        self.networks: Networks = {EMBEDDER: embedder} | ({CLIP: clip} if clip else {})
        self._token_bytes = len(self.projections.patch_means) * self.projections.patch_axes.shape[1]
        self.clip = ClipEncoder(bundle.manifest.clip, clip) if bundle.manifest.clip and clip else None

    @classmethod
    def of(cls, bundle: Bundle, networks: Networks, device: Device = "cpu") -> "WorkEncoder":
        """Take the networks that it needs."""
        return cls(bundle, networks[EMBEDDER], device, networks.get(CLIP))

    def look(self, images: Sequence[Pixels]) -> list[View]:
        """Run the embedder on each image."""
        if not images:
            return []
        outputs = self.embed(images)
        return list(map(self.view, images, outputs["embedding"], outputs["patches"]))

    def view(self, image: Pixels, embedding: Floats, patches: Floats) -> View:
        """Return the view of an image that the embedder has already read."""
        return View(image, self.projections.vector(embedding), self.projections.tokens(patches))

    def describe(self, overviews: Sequence[Pixels]) -> list[Description]:
        """Return what the gallery keeps for each image.

        A sketch is the tokens at a byte a value: enough to line two pictures up without running the embedder on
        the reference. CLIP's embedding follows them. Galleries store sketches, so this is part of the bundle's format.
        """
        if not overviews:
            return []
        outputs = self.embed(overviews)
        clips = self.clip.embed(overviews) if self.clip else np.empty((len(overviews), 0), np.float32)
        seen = list(map(Seen, overviews, outputs["embedding"], outputs["patches"], clips))
        looks = (self.view(each.overview, each.embedding, each.patches) for each in seen)
        return [
            Description(view.vector, _sketch(view.tokens, clip), style)
            for view, clip, style in zip(looks, clips, self._styles.describe(seen), strict=True)
        ]

    def read_sketch(self, sketch: bytes) -> Floats:
        """Return a stored sketch's unit tokens."""
        tokens = np.frombuffer(sketch, np.int8, self._token_bytes)
        return unit(tokens.reshape(len(self.projections.patch_means), -1).astype(np.float32))

    def read_clip(self, sketch: bytes) -> Floats:
        """Return a stored sketch's CLIP embedding, which is empty in a bundle without CLIP."""
        return unit(np.frombuffer(sketch[self._token_bytes :], _CLIP_TYPE).astype(np.float32))

    def embed(self, images: Sequence[Pixels]) -> Tensors:
        """Return the embedder's own outputs."""
        return self.networks[EMBEDDER](
            {"pixels": np.stack([views.resize(image, self._side, self._side) for image in images])}
        )

    @cached_property
    def _styles(self) -> StyleEncoder:
        return StyleEncoder.of(self.bundle, self.networks)


def _sketch(tokens: Floats, clip: Floats) -> bytes:
    return b"".join([np.rint(127 * tokens).astype(np.int8).tobytes(), clip.astype(_CLIP_TYPE).tobytes()])
