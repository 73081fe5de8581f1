"""The comparison stage: from two images to a score, a band and advice."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files

import msgspec

from artunmasked.bundle import Bundle, short_hash
from artunmasked.evidence.familiarity import Trace, cautions
from artunmasked.evidence.fusion import BANDS, Fusion, score_of
from artunmasked.evidence.metrics import CHANNEL_OF, Values, measure
from artunmasked.evidence.pairing import Pair, pair_up, share_only_a_plain_design
from artunmasked.evidence.probes import Trial, run_probes
from artunmasked.evidence.rationale import rationale
from artunmasked.evidence.semantic import Observer, Sight
from artunmasked.policy import Policy
from artunmasked_client import RequestError, Versions
from artunmasked_client.comparisons import Band, Caution, Comparison, Disposition, Metric, Probe, Subject

SHIPPED = "compact.json"
_PLAIN = Caution(
    code="plain",
    message="What the two have in common is a plain design, such as a field of colour, stripes or a single shape. "
    "Separate works often share one.",
)
_REFIT = "fit one with `artunmasked calibrate --pairs`, and give it as --policy"


def embedder_name(bundle: Bundle) -> str:
    """Name the published weights that a calibration belongs to, and the size that they read at."""
    return short_hash([bundle.manifest.sources[0].sha256, bundle.manifest.geometry.square])


@dataclass(frozen=True)
class Exhibit:
    """An image under examination."""

    subject: Subject
    sight: Sight
    file: bytes


@dataclass(frozen=True)
class Examination:
    """A comparison, with what it takes to draw it."""

    comparison: Comparison
    upload: Exhibit
    reference: Exhibit
    pair: Pair
    trials: list[Trial]
    near_miss: Exhibit | None


class Comparer:
    """Scores pairs with the policy's calibration, or else the shipped one."""

    def __init__(self, bundle: Bundle, observer: Observer, policy: Policy) -> None:
        self._observer, self._matching = observer, policy.matching
        self.fusion = policy.evidence or msgspec.json.decode((files(__package__) / SHIPPED).read_bytes(), type=Fusion)
        self._versions = bundle.manifest.version, short_hash(msgspec.structs.replace(policy, evidence=self.fusion))
        if self.fusion.embedder != embedder_name(bundle):
            raise RequestError(f"comparisons have no calibration for this bundle's embedder: {_REFIT}")
        if self.fusion.captioner not in (None, observer.captioner and observer.captioner.name):
            raise RequestError(f"the policy was calibrated with captions by {self.fusion.captioner}: use the same")
        if unknown := {term.name for term in self.fusion.terms} - CHANNEL_OF.keys():
            raise RequestError(f"the calibration weighs {', '.join(sorted(unknown))}, which is no metric: {_REFIT}")

    def examine(
        self, upload: Exhibit, reference: Exhibit, find_near_miss: Callable[[], Exhibit | None], revision: int | None
    ) -> Examination:
        """Score a pair. Only one that reaches the screening threshold is probed, or needs a near miss."""
        fusion, pair = self.fusion, self._pair(upload, reference)
        values = measure(pair.upload, pair.reference)
        score = score_of(fusion.log_odds(values))
        band, trials, near_miss = fusion.band(score), [], None
        warnings = list(cautions(fusion.familiar, Trace.of(upload.sight), Trace.of(reference.sight)))
        if band in BANDS[2:]:
            warnings += [_PLAIN] if share_only_a_plain_design(pair, self._matching) else []
            near_miss = find_near_miss()
            control = self._pair(upload, near_miss) if near_miss else None
            trials = run_probes(pair, values, control, self._observer, fusion)
        probes = [trial.probe for trial in trials]
        channels, contributions = fusion.channels(values)
        comparison = Comparison(
            upload=upload.subject,
            reference=reference.subject,
            score=score,
            interval=fusion.interval(values),
            band=band,
            disposition="no_concern" if reference.subject.excused else disposition(band, probes, warnings),
            channels=channels,
            contributions=contributions,
            metrics=self._metrics(values),
            index=fusion.index(values),
            thresholds=fusion.thresholds,
            sensitivity=fusion.sensitivity(score),
            alignment=pair.alignment,
            words=self._observer.words(pair.upload, pair.reference),
            probes=probes,
            cautions=warnings,
            versions=Versions(bundle=self._versions[0], policy=self._versions[1], gallery=revision),
        )
        comparison = msgspec.structs.replace(comparison, rationale=rationale(comparison))
        return Examination(comparison, upload, reference, pair, trials, near_miss)

    def _pair(self, upload: Exhibit, reference: Exhibit) -> Pair:
        return pair_up(upload.sight, reference.sight, self._observer, self._matching)

    def _metrics(self, values: Values) -> list[Metric]:
        scored = {
            term.name: (round(z, 4), round(z * term.weight, 4))
            for term, z in zip(self.fusion.terms, self.fusion.z(values).tolist(), strict=True)
        }
        return [
            Metric(name=name, channel=CHANNEL_OF[name], value=round(value, 4), z=z, contribution=contribution)
            for name, value in values.items()
            for z, contribution in [scored.get(name, (None, None))]
        ]


def disposition(band: Band, probes: list[Probe], warnings: list[Caution]) -> Disposition:
    """Return the advice: the band's, lowered by fragile evidence or by a leak."""
    if band in BANDS[:2]:
        return "no_concern"
    codes = {warning.code for warning in warnings}
    if "plain" in codes or not all(probe.holds for probe in probes):
        return "monitor"
    return "refer" if band == "probable_derivation" and "leak" not in codes else "review"
