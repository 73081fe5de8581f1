"""What a gallery needs from an encoder, and keeps for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from artunmasked.arrays import Floats, Pixels


@dataclass(frozen=True)
class Description:
    """A unit vector to search by, and a sketch of the layout that only the matcher can read."""

    vector: Floats
    sketch: bytes


class Encoder(Protocol):
    """Describes overviews. Descriptions from different fingerprints cannot be compared."""

    @property
    def fingerprint(self) -> str: ...

    def describe(self, overviews: Sequence[Pixels]) -> list[Description]: ...
