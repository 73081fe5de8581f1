"""What a comparison says about an upload and a reference. The server's JSON is these types, field for field."""

from typing import Literal

import msgspec

from artunmasked_client.results import AiAssessment, HeatMap, Overlap, Versions

Channel = Literal["perceptual", "compositional", "semantic"]
Band = Literal["independent", "influence", "potential_derivative", "probable_derivation"]
Disposition = Literal["no_concern", "monitor", "review", "refer"]
Expectation = Literal["survives", "falls"]


class Subject(msgspec.Struct, frozen=True, kw_only=True):
    """One of the two images. For a gallery's work, `source` is its id, and the flags are those of a `Match`."""

    source: str
    sha256: str
    artist: str | None = None
    own: bool = False
    licensed: bool = False
    cleared: bool = False

    @property
    def excused(self) -> bool:
        """Whether the upload may resemble it, so that it raises no concern."""
        return self.own or self.licensed or self.cleared


class Metric(msgspec.Struct, frozen=True, kw_only=True):
    """One measurement. A higher `z` is more alike, and `contribution` is what it adds to the score's log-odds.

    Both are None for a measurement that the calibration does not know.
    """

    name: str
    channel: Channel
    value: float
    z: float | None
    contribution: float | None


class Threshold(msgspec.Struct, frozen=True, kw_only=True):
    """The score at which a band begins, with its bootstrap 95% interval."""

    value: float
    interval: tuple[float, float]


class Thresholds(msgspec.Struct, frozen=True, kw_only=True):
    """Where `influence`, `potential_derivative` and `probable_derivation` begin."""

    influence: Threshold
    screening: Threshold
    referral: Threshold


class Index(msgspec.Struct, frozen=True, kw_only=True):
    """The paper's equal-weight index of meaning and form, and the probability that isotonic regression gives it."""

    value: float
    probability: float


class Probe(msgspec.Struct, frozen=True, kw_only=True):
    """The pair scored again after one change, or a control pair. It `holds` if the score did as `expected`.

    `kept` is the share that is left of the pair's lead, in log-odds, over a typical unrelated pair.
    """

    name: str
    expected: Expectation
    score: float
    kept: float
    holds: bool


class Caution(msgspec.Struct, frozen=True, kw_only=True):
    """A reason to trust the score less."""

    code: Literal["domain", "leak", "plain"]
    message: str


class Alignment(msgspec.Struct, frozen=True, kw_only=True):
    """How the upload lies on the reference, as in a `Match`. If none was `found`, the two were compared whole."""

    found: bool
    transform: list[list[float]]
    overlap: Overlap
    heat_map: HeatMap


class Words(msgspec.Struct, frozen=True, kw_only=True):
    """The semantic evidence that can be read. Pairs are of the upload, then the reference; None is not in use."""

    shared_tags: list[str]
    shared_attributes: list[str]
    lexicon: tuple[list[str], list[str]] | None = None
    captions: tuple[str, str] | None = None


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """How alike two images are, and why. A higher `score` means more likely derived.

    `band` follows from the score alone. `disposition` is the advice, which the probes and cautions can lower.
    `sensitivity` is the band if the thresholds' odds were multiplied by each key.
    """

    upload: Subject
    reference: Subject
    score: float
    interval: tuple[float, float]
    band: Band
    disposition: Disposition
    channels: dict[Channel, float]
    contributions: dict[Channel, float]
    metrics: list[Metric]
    index: Index
    thresholds: Thresholds
    sensitivity: dict[str, Band]
    alignment: Alignment
    words: Words
    probes: list[Probe]
    cautions: list[Caution]
    rationale: str = ""
    versions: Versions


class Origin(msgspec.Struct, frozen=True, kw_only=True):
    """Whether an upload was generated, with the probability that each of its tiles gives on its own."""

    upload: Subject
    ai: AiAssessment
    tile_scores: list[float]


class AnalysisManifest(msgspec.Struct, frozen=True, kw_only=True):
    """All that went into a dossier. `inputs` and `models` are SHA-256 hashes, by name."""

    inputs: dict[str, str]
    bundle: str
    fingerprint: str
    models: dict[str, str]
    captioner: str | None
    seed: int
    engines: dict[str, str]
    software: dict[str, str]


class Dossier(msgspec.Struct, frozen=True, kw_only=True):
    """The evidence on one upload, as data and as a self-contained HTML `page`.

    `exhibits` are the manifest's inputs that the caller did not supply: the policy, and pictures from the gallery.
    """

    origin: Origin
    comparison: Comparison | None
    manifest: AnalysisManifest
    exhibits: dict[str, bytes]
    page: str
