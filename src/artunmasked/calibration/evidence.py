"""Fit the calibration of comparisons to a user's labelled pairs."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from artunmasked.calibration.bench import Bench
from artunmasked.calibration.errors import CalibrationError
from artunmasked.evidence.comparer import embedder_name
from artunmasked.evidence.examples import Example
from artunmasked.evidence.fitting import TIES, Quality, fit_fusion, require_enough
from artunmasked.evidence.fusion import Fusion
from artunmasked.evidence.raters import Agreement, agreement
from artunmasked.evidence.semantic import Captioner, Observer
from artunmasked.policy import MatchingPolicy
from artunmasked_client import ImageError, Result, Upload
from artunmasked_client.cases import PairLabel
from artunmasked_client.inquiries import blaming


@dataclass(frozen=True, kw_only=True)
class Rating:
    """One rater's label for a pair. `artist` is the reference's."""

    upload: Upload
    reference: Upload
    label: PairLabel
    rater: str = ""
    artist: str | None = None


class EvidenceFit(msgspec.Struct, frozen=True, kw_only=True):
    """What was fitted on, and how it did on held-out folds. A pair on which the raters are `split` is left out."""

    derived: int
    others: int
    artists: int
    split: int
    quality: Quality
    agreement: Agreement | None
    failures: list[Result]


@dataclass(frozen=True)
class _Pair:
    first: Rating
    artist: str
    labels: dict[str, str]

    @property
    def lead(self) -> int:
        """How many more raters say derived than do not."""
        return sum(1 if label == "derived" else -1 for label in self.labels.values())


def calibrate_evidence(
    bench: Bench,
    policy: MatchingPolicy,
    ratings: Sequence[Rating],
    *,
    captioner: Captioner | None = None,
    equal_weights: bool = False,
    seed: int = 0,
) -> tuple[Fusion, EvidenceFit]:
    """Fit to each pair's majority label. With `equal_weights`, a channel is the plain mean of its metrics."""
    pairs, failures = _gather(ratings)
    settled = [pair for pair in pairs if pair.lead]
    require_enough([pair.lead > 0 for pair in settled], [pair.artist for pair in settled])
    observer = Observer(bench.bundle, bench.networks, captioner)

    def measure(pair: _Pair) -> Example | Result:
        try:
            with blaming("upload", pair.first.upload.name):
                upload = observer.read(pair.first.upload.read())
            with blaming("reference", pair.first.reference.name):
                reference = observer.read(pair.first.reference.read())
        except ImageError as error:
            return pair.first.upload.failed(error)
        return Example.of(upload, reference, observer, policy, derived=pair.lead > 0, artist=pair.artist)

    outcomes = bench.each("Comparing pairs", measure, settled)
    examples = [one for one in outcomes if isinstance(one, Example)]
    derived, artists = sum(one.derived for one in examples), len({one.artist for one in examples})
    fusion, quality = fit_fusion(
        examples,
        pairs=f"{len(examples):,} of the operator's own labelled pairs, {derived:,} of them derived",
        embedder=embedder_name(bench.bundle),
        captioner=captioner.name if captioner else None,
        ties=TIES[-1:] if equal_weights else TIES,
        seed=seed,
    )
    return fusion, EvidenceFit(
        derived=derived,
        others=len(examples) - derived,
        artists=artists,
        split=len(pairs) - len(settled),
        quality=quality,
        agreement=agreement([pair.labels for pair in pairs]),
        failures=failures + [one for one in outcomes if isinstance(one, Result)],
    )


def _gather(ratings: Sequence[Rating]) -> tuple[list[_Pair], list[Result]]:
    """Know a pair by its files' contents: under two names it would sit in two folds, and narrow the intervals."""
    by_pair: dict[tuple[str, str], list[Rating]] = defaultdict(list)
    artists, failures = {}, []
    for rating in ratings:
        try:
            with blaming("upload", rating.upload.name):
                upload = hashlib.sha256(rating.upload.read()).hexdigest()
            with blaming("reference", rating.reference.name):
                reference = hashlib.sha256(rating.reference.read()).hexdigest()
        except ImageError as error:
            failures.append(rating.upload.failed(error))
            continue
        by_pair[upload, reference].append(rating)
        if rating.artist:
            artists[reference] = rating.artist.casefold()
    if not by_pair and failures and (failure := failures[0].error):
        raise CalibrationError(f"none of the pairs can be read: {failure.message}")
    # With no artist named, the pairs of one reference still stay in one fold. A rater's later label counts.
    return [
        _Pair(given[0], artists.get(reference, reference), {each.rater: each.label for each in given})
        for (_, reference), given in by_pair.items()
    ], failures
