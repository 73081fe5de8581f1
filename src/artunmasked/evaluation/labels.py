"""What is known to be true of an image, and how a result bears it out."""

import unicodedata
from typing import Literal

import msgspec

from artunmasked_client.results import Match, Result

Class = Literal["copy", "imitation", "ai_generated", "real"]
Origin = Literal["ai", "human"]
Measure = Literal[
    "flagged", "right_work", "right_artist", "right_relation", "other_artist",
    "false_copy", "false_imitation", "false_match",
    "accused", "human_uncertain", "caught", "ai_uncertain", "declared",
]  # fmt: skip

_DERIVED = ("copy", "imitation")
_ORIGINS: dict[Class, Origin] = {"ai_generated": "ai", "real": "human"}


class Label(msgspec.Struct, frozen=True, kw_only=True):
    """An image's class. `work` and `artist` are what a copy or an imitation derives from, and `origin` how it was made.

    The other two classes derive from nothing in the gallery, and their origin is filled in.
    """

    kind: Class = msgspec.field(name="class")
    work: str | None = None
    artist: str | None = None
    group: str | None = None
    origin: Origin | None = None

    def __post_init__(self) -> None:
        if self.derived:
            return
        if self.work:
            raise ValueError(
                f"the class {self.kind} derives from no work, yet {self.work} is named: "
                "leave the work empty, or make the class copy or imitation"
            )
        if self.origin not in (None, _ORIGINS[self.kind]):
            raise ValueError(f"the class {self.kind} cannot have the origin {self.origin}: correct one of them")
        msgspec.structs.force_setattr(self, "origin", _ORIGINS[self.kind])

    @property
    def derived(self) -> bool:
        return self.kind in _DERIVED


def comparable(name: str) -> str:
    """Return an id or an artist without what a keyboard, a spreadsheet or an operating system does to it."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\\", "/").split())


def outcomes(label: Label, result: Result) -> dict[Measure, bool]:
    """Return the measures that an image counts towards, each with whether it came true."""
    found: dict[Measure, bool] = {}
    if result.ai and label.origin == "human":
        found |= {"accused": result.ai.label == "ai", "human_uncertain": result.ai.label == "uncertain"}
    if result.ai and label.origin == "ai":
        found |= {"caught": result.ai.label == "ai", "ai_uncertain": result.ai.label == "uncertain"}
        found["declared"] = result.ai.basis == "metadata"
    if result.versions is None or result.versions.gallery is None:
        return found  # nothing was searched, so nothing was missed
    if label.derived:
        return found | _attribution(label, result)
    return found | {
        "false_copy": result.verdict == "copy",
        "false_imitation": result.verdict == "imitation",
        "false_match": result.verdict in _DERIVED,
    }


def _attribution(label: Label, result: Result) -> dict[Measure, bool]:
    found: dict[Measure, bool] = {"flagged": result.verdict in _DERIVED}
    sources: list[Match] = result.matches
    if label.artist:
        sources = [match for match in result.matches if comparable(match.artist) == comparable(label.artist)]
        found["right_artist"] = bool(sources)
        found["other_artist"] = any(match.flagged and match not in sources for match in result.matches)
    if label.work:
        sources = [match for match in result.matches if comparable(match.work) == comparable(label.work)]
        found["right_work"] = bool(sources)
    if sources:
        found["right_relation"] = sources[0].relation == label.kind
    return found
