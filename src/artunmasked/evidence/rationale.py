"""A comparison in a few plain sentences. They speak of similarity, never of intent."""

from artunmasked.evidence.metrics import GAUGES
from artunmasked.evidence.probes import RULES
from artunmasked_client.comparisons import Band, Comparison, Disposition, Metric

_BANDS: dict[Band, str] = {
    "independent": "The two images are no more alike than separate works often are.",
    "influence": "The two images have something in common, as works in one manner do, but less than a derived pair.",
    "potential_derivative": "The two images are alike enough for a closer look, but the evidence is mixed.",
    "probable_derivation": "The two images are as alike as a work and one that was made from it.",
}
_ADVICE: dict[Disposition, str] = {
    "no_concern": "Nothing here calls for action.",
    "monitor": "The evidence is fragile, so keep an eye on the case and take it no further on this alone.",
    "review": "Ask the uploader how the image was made before deciding anything.",
    "refer": "Refer the pair to a reviewer, who can weigh dates, access and permission.",
}
_EXCUSES = {
    "own": "The reference is the uploader's own work.",
    "licensed": "The uploader has a licence from its artist.",
    "cleared": "A reviewer has already cleared this pair.",
}
_NAMED = 3
_NOTABLE_Z = 0.5


def rationale(comparison: Comparison) -> str:
    sentences = [_BANDS[comparison.band]]
    ranked = sorted(comparison.metrics, key=lambda metric: -(metric.contribution or 0))
    if alike := _aspects([metric for metric in ranked if (metric.z or 0) >= _NOTABLE_Z]):
        sentences.append(f"They are closest in {alike}.")
    if unlike := _aspects([metric for metric in reversed(ranked) if (metric.z or 0) <= -_NOTABLE_Z]):
        sentences.append(f"They differ in {unlike}.")
    if comparison.alignment.found:
        sentences.append(f"Lined up, the upload covers {comparison.alignment.overlap.reference:.0%} of the reference.")
    if failed := [RULES[probe.name].title.lower() for probe in comparison.probes if not probe.holds]:
        sentences.append(f"The likeness did not pass every test: {'; '.join(failed)}.")
    sentences += [sentence for flag, sentence in _EXCUSES.items() if getattr(comparison.reference, flag)]
    return " ".join([*sentences, _ADVICE[comparison.disposition]])


def _aspects(metrics: list[Metric]) -> str:
    aspects = list(dict.fromkeys(GAUGES[metric.name].about for metric in metrics))[:_NAMED]
    return ", and in ".join(filter(None, [", in ".join(aspects[:-1]), *aspects[-1:]]))
