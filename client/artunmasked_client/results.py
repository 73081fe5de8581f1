"""What screening says about one upload. The server's JSON is these types, field for field."""

from datetime import datetime
from typing import Literal

import msgspec

Verdict = Literal["copy", "imitation", "ai_generated", "uncertain", "real", "error"]
Relation = Literal["copy", "imitation"]
AiLabel = Literal["ai", "uncertain", "human"]
Basis = Literal["pixels", "metadata"]
Standard = Literal["c2pa", "iptc", "parameters"]
Declares = Literal["generated", "edit", "generated_or_edit", "ingredient", "capture", "other"]
Signature = Literal["unsigned", "valid", "intact", "invalid"]


class Declaration(msgspec.Struct, frozen=True, kw_only=True):
    """What one kind of metadata says about how the image was made.

    `intact` is a signature that matches the file, in a manifest with a lesser fault such as an expired certificate.
    No signer is checked against a trust list: anyone can make a certificate with any name.
    """

    standard: Standard
    declares: Declares
    tool: str | None = None
    signature: Signature = "unsigned"
    claimed_signer: str | None = None


class AiAssessment(msgspec.Struct, frozen=True, kw_only=True):
    """Whether the upload was generated. `reason` says why an image could not be judged, when it could not.

    `basis` is what the label rests on. `probability` is from the pixels in either case.
    """

    label: AiLabel
    probability: float
    basis: Basis = "pixels"
    provenance: list[Declaration] = []
    tiles: int = 0
    reason: str | None = None


class Overlap(msgspec.Struct, frozen=True, kw_only=True):
    """How much of each image's area the two have in common, from 0 to 1."""

    upload: float
    reference: float


class PatchCosines(msgspec.Struct, frozen=True, kw_only=True):
    """Cosines of the patches that lie over each other, once the images are aligned."""

    minimum: float
    maximum: float
    mean: float


class HeatMap(msgspec.Struct, frozen=True, kw_only=True):
    """Those cosines in rows, over a box of the reference's unit square. None where the upload does not reach."""

    box: tuple[float, float, float, float]  # left, top, right, bottom
    cosines: list[list[float | None]]


class GlobalCosines(msgspec.Struct, frozen=True, kw_only=True):
    """The cosines of two images' class tokens, in a bundle that has CLIP, and their mean."""

    dino: float
    clip: float
    combined: float


class Match(msgspec.Struct, frozen=True, kw_only=True):
    """A gallery work that the upload is verified to derive from.

    `transform` is a 3 x 3 homography from the upload to the reference, each taken as a unit square.
    """

    work: str
    artist: str
    relation: Relation
    score: float
    own: bool
    licensed: bool = False
    cleared: bool = False
    enrolled: datetime
    transform: list[list[float]]
    overlap: Overlap
    patches: PatchCosines
    heat_map: HeatMap | None = None
    cosines: GlobalCosines | None = None

    @property
    def flagged(self) -> bool:
        """Whether it can set the verdict: it is not the uploader's own, nor licensed, nor cleared by a reviewer."""
        return not (self.own or self.licensed or self.cleared)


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
