"""Show a calibration to a person."""

from collections.abc import Iterator

import msgspec

from artunmasked.calibration.detection import DetectionFit
from artunmasked.calibration.evidence import EvidenceFit
from artunmasked.calibration.matching import MatchingFit
from artunmasked.calibration.scale import FEWEST_TO_LOOSEN
from artunmasked.calibration.tail import FEWEST_SCORES
from artunmasked.cli.terminal import counted, printable
from artunmasked.evaluation.rates import CONFIDENCE, Rate
from artunmasked.evidence.fusion import Fusion
from artunmasked.policy import Policy
from artunmasked_client import Result

_MOST_LISTED = 20
_NEGATIVES = {
    "other_artists": "the gallery's works, each against those of other artists",
    "other_works": "the gallery's works, each against all the rest, since too few are by other artists",
    "unrelated": "unrelated uploads",
    "traffic": "real traffic",
}


class Notes(msgspec.Struct, kw_only=True):
    """What a policy file says of how it was fitted."""

    seed: int
    uploads_a_day: int | None
    matching: MatchingFit | None = None
    detection: DetectionFit | None = None
    evidence: EvidenceFit | None = None

    def failures(self) -> list[Result]:
        return [failure for fit in (self.matching, self.detection, self.evidence) if fit for failure in fit.failures]


def calibration_lines(before: Policy, after: Policy, notes: Notes) -> Iterator[str]:
    """Yield the report, a line at a time."""
    if notes.matching:
        yield from _matching(notes.matching, notes.uploads_a_day)
        yield from _changes(before.matching, after.matching)
    if notes.detection:
        yield from _detection(notes.detection)
        yield from _changes(before.detection, after.detection)
    if notes.evidence and after.evidence:
        yield from _evidence(notes.evidence, after.evidence)
    yield f"In brackets: {CONFIDENCE:.0%} intervals."
    if failures := notes.failures():
        yield f"{counted(len(failures), 'file')} could not be read, and so went into no rate:"
        yield from _listed([f"{each.source}: {each.error.message}" for each in failures if each.error])


def _matching(fit: MatchingFit, uploads_a_day: int | None) -> Iterator[str]:
    found = fit.imitations
    flags = "flags, true or false," if fit.negatives == "traffic" else "false matches"
    yield f"MATCHING: {flags} for at most {100 * fit.rate:.3g}% of uploads, against {counted(fit.works, 'work')}"
    if uploads_a_day:
        more = "" if fit.negatives == "traffic" else " True copies and imitations are flagged on top of those."
        yield f"That is {fit.rate * uploads_a_day:,.10g} {flags} in {uploads_a_day:,} uploads a day.{more}"
    yield f"Screened {_NEGATIVES[fit.negatives]}. {found.scored:,} had a score by chance."
    part = f", against {fit.searched:.0%} of the gallery" if fit.searched < 0.995 else ""
    yield f"Counted at the new threshold: {_count(found.counted)}{part}."
    if (rate := found.extrapolated) and found.tail:
        yield (
            f"Extrapolated, since the rate is too rare to count: {100 * rate.value:.2g}% "
            f"({100 * rate.low:.2g}-{100 * rate.high:.2g}), from the {found.tail.share.count} highest scores."
        )
    if found.tail and found.tail.fitted:
        scale = found.tail.scale
        yield f"Growth is extrapolated from the tail's scale, {scale.value:.3f} ({scale.low:.3f}-{scale.high:.3f})."
    else:
        yield (
            f"Too little data to fit the tail, which takes {FEWEST_SCORES} scores, so `imitation_from` was not lowered"
            f"{'' if found.basis == 'counted' else ' and the rate is not shown to hold'}. "
            "A larger --sample, or more --unrelated uploads, would give more."
        )
    if fit.works_for_scale < FEWEST_TO_LOOSEN:
        yield f"Too little data to lower the encoder's own thresholds, which takes {FEWEST_TO_LOOSEN} works."
    if fit.set_aside:
        yield f"Set aside {counted(len(fit.set_aside), 'image')} as true duplicates or replicas. Look at them:"
        yield from _listed([f"{one.source}: {one.relation} of {one.work}, {one.score:.2f}" for one in fit.set_aside])
        yield f"If those are false matches after all, the count is {_count(found.counted_with_set_aside)}."
    for edit, recall in fit.recall.items():
        yield f"Found after {edit}, of {counted(recall.after.total, 'work')}: {recall.before} -> {recall.after}"


def _detection(fit: DetectionFit) -> Iterator[str]:
    yield f"DETECTION: at most {100 * fit.rate:.3g}% of human work labelled ai"
    for name, images in (("Human images accused", fit.accused), ("Generated images caught", fit.caught)):
        if images:
            yield f"{name}, counted of {images.after.total:,}: {images.before} -> {images.after}"
            if images.left_out:
                yield f"  Left out {images.left_out:,} more: too small, blank, or decided by their metadata."


def _evidence(fit: EvidenceFit, fusion: Fusion) -> Iterator[str]:
    quality = fit.quality
    yield f"COMPARISONS: {fit.derived:,} derived pairs and {fit.others:,} others, in {fit.artists:,} groups by artist"
    if fit.split:
        yield f"Left out {counted(fit.split, 'pair')} on which the raters were evenly split."
    yield f"Held out: AUC {quality.auc}, PR-AUC {quality.pr_auc}, calibration error {quality.calibration_error}."
    for name, threshold in msgspec.structs.asdict(fusion.thresholds).items():
        yield "  {:<10} {:.4f} ({:.4f}-{:.4f})".format(name, threshold.value, *threshold.interval)
    if fusion.thresholds.referral.value == 1:
        yield "No score was precise enough to refer on, so no pair will be referred."
    if fit.agreement:
        for name, kappa in [("Fleiss'", fit.agreement.fleiss), *(("Cohen's", one) for one in fit.agreement.cohen)]:
            value = "none, since only one label was given" if kappa.value is None else f"{kappa.value:.2f}"
            yield printable(f"{name} kappa of {', '.join(kappa.raters)}, on {counted(kappa.pairs, 'pair')}: {value}")
    yield ""


def _changes(before: msgspec.Struct, after: msgspec.Struct) -> Iterator[str]:
    old, new = msgspec.structs.asdict(before), msgspec.structs.asdict(after)
    changed = [f"  {name:<18} {old[name]} -> {value}" for name, value in new.items() if value != old[name]]
    yield from ["Thresholds:", *changed] if changed else ["No threshold changed."]
    yield ""


def _count(rate: Rate) -> str:
    return f"{rate.count:,} of {rate.total:,}, {rate}"


def _listed(lines: list[str]) -> Iterator[str]:
    yield from (printable(f"  {line}") for line in lines[:_MOST_LISTED])
    if more := lines[_MOST_LISTED:]:
        yield f"  and {len(more):,} more, in the policy file's notes"
