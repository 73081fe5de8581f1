"""What attribution needs from a source of concepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from artunmasked.arrays import Floats, Pixels
from artunmasked_sparse_ops.arrays import Integers

WHOLE = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Concept:
    """Something that an image may show. It competes for a tag with the other concepts of its aspect."""

    aspect: str
    name: str

    def __str__(self) -> str:
        return f"{self.aspect}: {self.name}"


@dataclass(frozen=True)
class Seen:
    """An image, and what the embedder made of it."""

    overview: Pixels
    embedding: Floats  # [parts, width]
    patches: Floats  # [patches, width]
    clip: Floats | None = None  # CLIP's embedding, if it has been taken already


class ConceptSource(Protocol):
    """Scores images against a fixed list of concepts. A tag is a place in that list."""

    @property
    def concepts(self) -> Sequence[Concept]: ...

    def score(self, images: Sequence[Seen]) -> Floats:
        """Return [images, concepts] scores. Only their differences within an aspect matter."""
        ...

    def locate(self, image: Seen, tags: Integers) -> Floats:
        """Return where each concept shows best, as [tags, 4] boxes in the unit square: left, top, right, bottom."""
        ...
