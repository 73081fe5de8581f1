"""Sum up labelled results: in all, by class, and by group within a class."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import get_args

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from artunmasked.evaluation import roc
from artunmasked.evaluation.labels import Class, Label, Measure, Origin, outcomes
from artunmasked.evaluation.rates import Rate
from artunmasked_client.results import Result, Verdict, Versions

BUDGETS = (0.01, 0.001)
# With fewer images, resampling says little about an AUC.
FEWEST_FOR_AUC = 10

_Probabilities = dict[Origin, ArrayLike]


class Figures(msgspec.Struct, frozen=True, kw_only=True):
    """The figures of some files. `rates` has only the measures that any of them counts towards.

    If they have only one origin, `auc` ranks them against all the files of the other.
    """

    files: int
    verdicts: dict[Verdict, int]
    rates: dict[Measure, Rate]
    auc: roc.Auc | None


class Detection(msgspec.Struct, frozen=True, kw_only=True):
    """How many images of each origin were ranked by probability, how many were too small or blank, and the ranking."""

    human: int
    generated: int
    not_judged: int
    operating_points: list[roc.OperatingPoint]
    curve: list[tuple[float, float]]


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """An evaluation. `failures` are the files that could not be screened, which count towards no rate."""

    overall: Figures
    classes: dict[Class, Figures]
    groups: dict[Class, dict[str, Figures]]
    detection: Detection
    failures: list[Result]
    versions: list[Versions]


def evaluate(pairs: Iterable[tuple[Label, Result]], *, seed: int = 0) -> Report:
    """Read the pairs once, keeping only counts, probabilities and failures. `seed` is the bootstrap's."""
    overall, failures, not_judged = _Tally(), [], 0
    classes: defaultdict[Class, _Tally] = defaultdict(_Tally)
    groups: defaultdict[Class, defaultdict[str, _Tally]] = defaultdict(lambda: defaultdict(_Tally))
    versions: dict[Versions | None, None] = {}
    for label, result in pairs:
        measured = outcomes(label, result)
        for tally in (overall, classes[label.kind], *([groups[label.kind][label.group]] if label.group else [])):
            tally.add(label, result, measured)
        versions[result.versions] = None
        not_judged += bool(label.origin and result.ai and result.ai.reason)
        if result.error:
            failures.append(result)

    everyone: _Probabilities = {origin: np.sort(values) for origin, values in overall.probabilities.items()}
    kinds = [kind for kind in get_args(Class) if kind in classes]
    return Report(
        overall=overall.figures(everyone, seed),
        classes={kind: classes[kind].figures(everyone, seed) for kind in kinds},
        groups={
            kind: {name: groups[kind][name].figures(everyone, seed) for name in sorted(groups[kind])} for kind in kinds
        },
        detection=_detection(overall.probabilities["human"], overall.probabilities["ai"], not_judged),
        failures=failures,
        versions=[each for each in versions if each],
    )


def _detection(human: list[float], generated: list[float], not_judged: int) -> Detection:
    budgets = [budget for budget in BUDGETS if generated and len(human) >= roc.humans_needed(budget)]
    return Detection(
        human=len(human),
        generated=len(generated),
        not_judged=not_judged,
        operating_points=[roc.operating_point(human, generated, budget) for budget in budgets],
        curve=roc.curve(human, generated) if human and generated else [],
    )


class _Tally:
    def __init__(self) -> None:
        self.probabilities: dict[Origin, list[float]] = {"human": [], "ai": []}
        self._verdicts: Counter[Verdict] = Counter()
        self._outcomes: Counter[tuple[Measure, bool]] = Counter()

    def add(self, label: Label, result: Result, measured: dict[Measure, bool]) -> None:
        self._verdicts[result.verdict] += 1
        self._outcomes.update(measured.items())
        # No threshold would accuse an image that the detector declined to judge.
        if label.origin and result.ai and not result.ai.reason:
            self.probabilities[label.origin].append(result.ai.probability)

    def figures(self, everyone: _Probabilities, seed: int) -> Figures:
        sides = [self.probabilities[origin] or everyone[origin] for origin in self.probabilities]
        ranked = any(self.probabilities.values()) and min(map(np.size, sides)) >= FEWEST_FOR_AUC
        return Figures(
            files=self._verdicts.total(),
            verdicts={verdict: self._verdicts[verdict] for verdict in get_args(Verdict)},
            rates={
                measure: Rate.of(self._outcomes[measure, True], total)
                for measure in get_args(Measure)
                if (total := self._outcomes[measure, True] + self._outcomes[measure, False])
            },
            auc=roc.auc(*sides, seed=seed) if ranked else None,
        )
