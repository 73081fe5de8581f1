"""Calibrate matching on a gallery. It needs no labels: works by different artists should not match each other."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, cast

import msgspec
from PIL import Image

from artunmasked.arrays import Floats
from artunmasked.calibration.bench import Bench
from artunmasked.calibration.counting import check_rate
from artunmasked.calibration.errors import CalibrationError
from artunmasked.calibration.gate import fit_gate
from artunmasked.calibration.imitation import COPY, Imitations, fit_imitations
from artunmasked.calibration.scale import COPY_EDIT, fit_scale
from artunmasked.case import Case
from artunmasked.evaluation.edits import EditError, edited
from artunmasked.evaluation.rates import Rate
from artunmasked.gallery import Candidate, Gallery, Work
from artunmasked.matching.encoder import View, WorkEncoder
from artunmasked.matching.matcher import Matcher
from artunmasked.policy import MatchingPolicy
from artunmasked_client import Result, Upload
from artunmasked_client.results import Relation

SAMPLE = 2000
_WORKS_FOR_SCALE = 200
_WORKS_TO_EDIT = 40
_EDITS = (COPY_EDIT, "crop to 20%", "repaint")
_LEAST_SEARCHED = 0.25  # of the gallery, once an artist's own works are left out

Negatives = Literal["other_artists", "other_works", "unrelated", "traffic"]


class Pair(msgspec.Struct, frozen=True, kw_only=True):
    """An image's best match."""

    source: str
    work: str
    relation: Relation
    score: float


class Recall(msgspec.Struct, frozen=True, kw_only=True):
    """How often an edit's source was found, under the starting policy and the new one."""

    before: Rate
    after: Rate


class MatchingFit(msgspec.Struct, frozen=True, kw_only=True):
    """How the matching thresholds were set, and at what price."""

    rate: float
    works: int
    negatives: Negatives
    searched: float  # the share of the gallery that a negative was screened against, on average
    works_for_scale: int
    imitations: Imitations
    set_aside: list[Pair]  # probably true duplicates and replicas
    recall: dict[str, Recall]
    failures: list[Result]


def calibrate_matching(
    bench: Bench,
    gallery: Gallery,
    start: MatchingPolicy,
    rate: float,
    *,
    uploads: Iterable[Upload] | None = None,
    all_flags: bool = False,
    sample: int = SAMPLE,
    seed: int = 0,
    recall: bool = True,
) -> tuple[MatchingPolicy, MatchingFit]:
    """Return thresholds at which at most `rate` of unrelated uploads match, or raise `CalibrationError`.

    `uploads` stand for those, or else a `sample` of the gallery's own works do. With `all_flags` the uploads are
    real traffic, and its true matches count towards the rate too. `recall` measures the price, in edits found.
    """
    check_rate(rate)
    if all_flags and uploads is None:
        raise CalibrationError("a rate of all flags needs a sample of real traffic")
    gallery.refresh()
    size, works = gallery.searchable(), gallery.sample(sample, seed)
    if not works or (size < 2 and uploads is None):
        raise CalibrationError(
            f"the gallery {gallery.database.name} has too few works to calibrate on: index more of them"
        )
    trials = _Trials(bench, gallery, WorkEncoder.of(bench.bundle, bench.networks))
    seen = trials.works(works[:_WORKS_FOR_SCALE])
    edits = trials.edits(list(seen.values())[:_WORKS_TO_EDIT], seed)
    views = {name: trials.view(case) for name, case in seen.items()}
    pairs = {edit: [(trials.view(case), views[case.source]) for case in cases] for edit, cases in edits.items()}
    scaled = fit_scale(list(views.values()), pairs, start)
    if trials.encoder.clip is not None:
        scaled = fit_gate(bench, trials.encoder.clip, list(views.values()), pairs, scaled)

    lenient = msgspec.structs.replace(scaled, imitation_from=0.0, tenfold_rise=0.0)
    negatives: Negatives = "traffic" if all_flags else "unrelated"
    searched, failures = 1.0, list[Result]()
    if uploads is None:
        searched = _share_by_others(works)
        negatives, searched = ("other_artists", searched) if searched >= _LEAST_SEARCHED else ("other_works", 1.0)
        best = trials.among_themselves(works, seen, lenient, by_artist=negatives == "other_artists")
    else:
        matcher = Matcher(gallery, trials.encoder, lenient)
        best, failures = bench.each_file("Screening uploads", lambda case: _best(matcher, case), uploads)
    if not best:
        raise CalibrationError("none of the images could be read, or all are blank")

    found = sorted(filter(None, best), key=_score, reverse=True)
    policy, imitations = fit_imitations(
        list(map(_score, found)), len(best), rate, scaled, size, searched=searched, all_flags=all_flags
    )
    limit = COPY if imitations.set_aside_above is None else imitations.set_aside_above
    return policy, MatchingFit(
        rate=rate,
        works=size,
        negatives=negatives,
        searched=round(searched, 4),
        works_for_scale=len(views),
        imitations=imitations,
        set_aside=[pair for pair in found if _score(pair) > limit],
        recall={edit: trials.recall(edit, cases, start, policy) for edit, cases in edits.items() if cases and recall},
        failures=failures,
    )


@dataclass(frozen=True)
class _Trials:
    """Screenings of a gallery's own works. Each case's `source` is the id of the work that it comes from."""

    bench: Bench
    gallery: Gallery
    encoder: WorkEncoder

    def view(self, case: Case) -> View:
        return self.encoder.view(case.upload.overview, case.embedding, case.patches)

    def works(self, works: Sequence[Work]) -> dict[str, Case]:
        return {case.source: case for case in self.bench.each("Reading works", self._case, works) if case}

    def edits(self, sources: Sequence[Case], seed: int) -> dict[str, list[Case]]:
        def edit(numbered: tuple[int, Case]) -> dict[str, Case]:
            number, source = numbered
            with suppress(EditError):
                files = {name: edited(Image.fromarray(source.upload.overview), name, number) for name in _EDITS}
                return {name: self.bench.read(Upload(file, source=source.source)) for name, file in files.items()}
            return {}

        made = self.bench.each("Editing works", edit, list(enumerate(sources, seed)))
        return {name: [cases[name] for cases in made if cases] for name in _EDITS}

    def among_themselves(
        self, works: Sequence[Work], seen: dict[str, Case], policy: MatchingPolicy, *, by_artist: bool
    ) -> list[Pair | None]:
        def screen(work: Work) -> list[Pair | None]:
            rest = cast(Gallery, _Without(self.gallery, work, by_artist))
            case = seen.get(work.id) or self._case(work)
            return [_best(Matcher(rest, self.encoder, policy), case)] if case else []

        return [best for outcome in self.bench.each("Screening works", screen, works) for best in outcome]

    def recall(self, edit: str, cases: Sequence[Case], before: MatchingPolicy, after: MatchingPolicy) -> Recall:
        matchers = {policy: Matcher(self.gallery, self.encoder, policy) for policy in (before, after)}

        def finders(case: Case) -> list[MatchingPolicy]:
            return [key for key, one in matchers.items() if case.source in (match.work for match in one.match(case))]

        found = Counter(policy for each in self.bench.each(f"Trying {edit}", finders, cases) for policy in each)
        return Recall(before=Rate.of(found[before], len(cases)), after=Rate.of(found[after], len(cases)))

    def _case(self, work: Work) -> Case | None:
        """A work that is blank, or has just been removed, tells nothing."""
        rendition = self.gallery.rendition(work.key)
        case = None if rendition is None else self.bench.as_upload(work.id, work.sha256, rendition)
        return None if case is None or case.upload.blank else case


@dataclass(frozen=True)
class _Without:
    """A gallery whose searches pass over one work, or over all by its artist."""

    gallery: Gallery
    work: Work
    by_artist: bool

    def search(self, vector: Floats, k: int, **_: object) -> list[Candidate]:
        nearest = self.gallery.search(vector, k + 1, uploader=self.work.artist if self.by_artist else None)
        return [each for each in nearest if not each.own and each.key != self.work.key][:k]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.gallery, name)


def _share_by_others(works: Sequence[Work]) -> float:
    return 1 - sum((count / len(works)) ** 2 for count in Counter(work.artist for work in works).values())


def _best(matcher: Matcher, case: Case) -> Pair | None:
    for match in matcher.match(case):
        return Pair(source=case.source, work=match.work, relation=match.relation, score=match.score)
    return None


def _score(pair: Pair) -> float:
    return COPY if pair.relation == "copy" else pair.score
