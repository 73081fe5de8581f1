"""What screening says about one upload. The server's JSON is these types, field for field."""

from typing import Literal

import msgspec

Verdict = Literal["copy", "imitation", "ai_generated", "uncertain", "real", "error"]
Relation = Literal["copy", "imitation"]
AiLabel = Literal["ai", "uncertain", "human"]


class AiAssessment(msgspec.Struct, frozen=True, kw_only=True):
    """Whether the upload was generated. `reason` says why an image could not be judged, when it could not."""

    label: AiLabel
    probability: float
    provenance: list[dict[str, object]] = []
    tiles: int = 0
    reason: str | None = None


class Match(msgspec.Struct, frozen=True, kw_only=True):
    """A gallery work that the upload is verified to derive from."""

    work: str
    artist: str
    relation: Relation
    score: float
    own: bool


class Versions(msgspec.Struct, frozen=True, kw_only=True):
    """What decided a result. `gallery` is its revision, or None when there was no gallery."""

    bundle: str
    policy: str
    gallery: int | None


class Failure(msgspec.Struct, frozen=True, kw_only=True):
    """Why an upload has no verdict: a stable code for programs and a message for people."""

    code: str
    message: str


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """One upload's verdict and the evidence for it."""

    source: str
    sha256: str | None = None
    verdict: Verdict
    ai: AiAssessment | None = None
    matches: list[Match] = []
    versions: Versions | None = None
    error: Failure | None = None
