"""What a gallery needs from an encoder, and keeps for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from artunmasked.arrays import Floats, Pixels


@dataclass(frozen=True)
class Description:
    """A unit vector to search by, a sketch of the layout for the matcher, and a style for attribution."""

    vector: Floats
    sketch: bytes
    style: bytes


class Encoder(Protocol):
    """Describes overviews. Descriptions from different fingerprints cannot be compared."""

    @property
    def fingerprint(self) -> str: ...

    def describe(self, overviews: Sequence[Pixels]) -> list[Description]: ...
