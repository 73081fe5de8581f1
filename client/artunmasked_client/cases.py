"""What a case holds."""

from typing import Literal

import msgspec

from artunmasked_client.comparisons import AnalysisManifest, Comparison, Origin

PairLabel = Literal["derived", "influence", "independent"]
OriginLabel = Literal["generated", "human"]
Label = Literal["derived", "influence", "independent", "generated", "human"]


class Findings(msgspec.Struct, frozen=True, kw_only=True):
    """A dossier's data, without its files and its page."""

    origin: Origin
    comparison: Comparison | None
    manifest: AnalysisManifest


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    """A reviewer's label and reasons. `acknowledged` says that they knew the evidence to be fragile or leaked."""

    reviewer: str
    label: Label
    reason: str
    acknowledged: bool = False


class Decided(msgspec.Struct, frozen=True, kw_only=True):
    """A decision, and when it was recorded."""

    time: str
    decision: Decision


class CaseRecord(msgspec.Struct, frozen=True, kw_only=True):
    """A case, with its decisions in the order that they were made. `number` is its place in the chain."""

    id: str
    number: int
    opened: str
    findings: Findings
    decisions: list[Decided]

    @property
    def labels(self) -> dict[str, Label]:
        """Each reviewer's latest label."""
        return {each.decision.reviewer: each.decision.label for each in self.decisions}


class CasePage(msgspec.Struct, frozen=True, kw_only=True):
    """Cases, oldest first. `next` is the `after` of the following page, if there is one."""

    cases: list[CaseRecord]
    next: int | None


class Recorded(msgspec.Struct, frozen=True, kw_only=True):
    """A change to a case: its entry in the chain, and why that has no timestamp if the authority gave none."""

    case: str
    number: int
    hash: str
    unstamped: str | None = None
