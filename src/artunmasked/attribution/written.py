"""Concepts that are written down, and that CLIP finds in an image (the paper's section 5.2)."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from artunmasked.arrays import Floats
from artunmasked.attribution.concepts import WHOLE, Concept, Seen
from artunmasked.bundle import Bundle, BundleError
from artunmasked.clip import ClipEncoder
from artunmasked.runtime.network import CLIP, Networks
from artunmasked_sparse_ops.arrays import Integers

VOCABULARY = "vocabulary.npz"


def save_vocabulary(path: Path, concepts: Sequence[Concept], embeddings: Floats) -> None:
    """Write `VOCABULARY`: the concepts, and a unit embedding of each one's captions."""
    aspects, names = [concept.aspect for concept in concepts], [concept.name for concept in concepts]
    np.savez(path, aspects=aspects, names=names, embeddings=embeddings)


class WrittenConcepts:
    """Scores an image by its cosine with each concept's captions."""

    def __init__(self, bundle: Bundle, networks: Networks) -> None:
        if bundle.manifest.clip is None:
            raise BundleError(f"the bundle {bundle.folder} has written concepts and no CLIP: export it again")
        saved = np.load(io.BytesIO(bundle.read(VOCABULARY)))
        self.concepts = list(map(Concept, saved["aspects"].tolist(), saved["names"].tolist()))
        self._embeddings: Floats = saved["embeddings"]
        self._clip = ClipEncoder(bundle.manifest.clip, networks[CLIP])

    def score(self, images: Sequence[Seen]) -> Floats:
        known = [image.clip for image in images if image.clip is not None]
        vectors = known if len(known) == len(images) else self._clip.embed([image.overview for image in images])
        # One at a time, so that no rounding depends on the batch.
        return np.stack([self._embeddings @ vector for vector in vectors])

    def locate(self, image: Seen, tags: Integers) -> Floats:
        return np.full((len(tags), 4), WHOLE, np.float32)
