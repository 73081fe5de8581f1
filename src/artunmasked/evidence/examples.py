"""Measure labelled pairs, for a calibration to be fitted on."""

from dataclasses import dataclass

from artunmasked.evidence.familiarity import Trace
from artunmasked.evidence.metrics import Values, measure
from artunmasked.evidence.pairing import pair_up
from artunmasked.evidence.semantic import Observer, Sight
from artunmasked.policy import MatchingPolicy


@dataclass(frozen=True)
class Example:
    """A measured pair, its label, and the artist of its reference."""

    values: Values
    derived: bool
    artist: str
    traces: tuple[Trace, Trace]

    @classmethod
    def of(
        cls, upload: Sight, reference: Sight, observer: Observer, policy: MatchingPolicy, *, derived: bool, artist: str
    ) -> "Example":
        pair = pair_up(upload, reference, observer, policy)
        return cls(measure(pair.upload, pair.reference), derived, artist, (Trace.of(upload), Trace.of(reference)))
