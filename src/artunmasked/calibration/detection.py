"""Calibrate detection on uploads that are known to be human work."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec
import numpy as np
from scipy.special import expit, logit

from artunmasked.calibration.bench import Bench
from artunmasked.calibration.counting import (
    STEP,
    check_rate,
    counted_threshold,
    images_needed,
    rounded_up,
    share_reaching,
)
from artunmasked.calibration.errors import CalibrationError
from artunmasked.case import Case
from artunmasked.detection.detector import Detector
from artunmasked.evaluation.rates import Rate
from artunmasked.policy import DetectionPolicy
from artunmasked.runtime.network import TILE_ENCODER
from artunmasked_client import Result, Upload

# In log-odds: about as far as further tiles move a score.
_CLOSE = 0.25


class Labelled(msgspec.Struct, frozen=True, kw_only=True):
    """How many of a set of images are labelled `ai` from their pixels, under the starting policy and the new one."""

    before: Rate
    after: Rate
    left_out: int  # could not be judged, or were decided by their metadata


class DetectionFit(msgspec.Struct, frozen=True, kw_only=True):
    """How `ai_from` was set, and at what price."""

    rate: float
    accused: Labelled
    caught: Labelled | None
    failures: list[Result]


class Reading(msgspec.Struct, frozen=True):
    """An image's probability from its first tile, and from all of them."""

    first: float
    full: float

    def probability(self, policy: DetectionPolicy) -> float:
        return self.full if policy.more_tiles_from <= self.first < policy.more_tiles_below else self.first

    def accused_up_to(self) -> float:
        """Return the highest `ai_from` that accuses the image, given that the band for more tiles moves with it."""
        first, full = logit(np.minimum(1, np.array([self.first, self.full]) + STEP / 2))  # undo any rounding down
        return float(expit(np.clip(full, first - _CLOSE, first + _CLOSE)))


def detection_policy(*, human_below: float, ai_from: float) -> DetectionPolicy:
    """Return the policy that reads more tiles where an accusation is a close call."""
    # Neither label may go against the odds, however well the classes separate.
    ai_from = rounded_up(max(0.5, ai_from))
    return DetectionPolicy(
        human_below=round(min(0.5, human_below), 4),
        ai_from=ai_from,
        more_tiles_from=rounded_up(expit(logit(ai_from) - _CLOSE)),
        more_tiles_below=rounded_up(expit(logit(ai_from) + _CLOSE)),
    )


def require_enough(images: int, rate: float) -> None:
    """Refuse a false-accusation rate that so many human images cannot show."""
    check_rate(rate)
    if images < (needed := images_needed(rate)):
        raise CalibrationError(
            f"a false-accusation rate of {100 * rate:g}% needs at least {needed:,} different human images that can "
            f"be judged from their pixels, and there are {images:,}: add more, or ask for a higher rate"
        )


def fit_accusations(human: Sequence[Reading], rate: float, start: DetectionPolicy) -> DetectionPolicy:
    """Return the most lenient policy that provably accuses at most `rate` of images like these."""
    require_enough(len(human), rate)
    ai_from = counted_threshold((reading.accused_up_to() for reading in human), len(human), rate)
    if ai_from is None or ai_from > 1:
        raise CalibrationError(
            f"too many of the human images look certainly generated for a rate of {100 * rate:g}%: "
            "screen them, and check that those with the highest probability are human work"
        )
    return detection_policy(human_below=start.human_below, ai_from=ai_from)


def calibrate_detection(
    bench: Bench, start: DetectionPolicy, rate: float, human: Sequence[Upload], generated: Sequence[Upload] = ()
) -> tuple[DetectionPolicy, DetectionFit]:
    """Return thresholds that accuse at most `rate` of uploads like `human`, or raise `CalibrationError`."""
    require_enough(len(human), rate)
    readings, failures = _read(bench, "Screening human work", human)
    policy = fit_accusations(list(filter(None, readings)), rate, start)
    others, more_failures = _read(bench, "Screening generated images", generated)
    return policy, DetectionFit(
        rate=rate,
        accused=_labelled(readings, start, policy),
        caught=_labelled(others, start, policy) if any(others) else None,
        failures=failures + more_failures,
    )


def _read(bench: Bench, doing: str, uploads: Iterable[Upload]) -> tuple[list[Reading | None], list[Result]]:
    one_tile, all_tiles = (
        Detector(
            bench.networks,
            bench.bundle.manifest.geometry,
            DetectionPolicy(human_below=0, ai_from=1, more_tiles_from=0, more_tiles_below=below),
        )
        for below in (0, 1)
    )

    def read(case: Case) -> Reading | None:
        case = replace(case, first_tile=bench.networks[TILE_ENCODER]({"pixels": case.upload.tiles[:1]})["features"][0])
        first = one_tile.assess([case])[0]
        if first.reason or first.basis == "metadata":
            return None
        return Reading(first.probability, all_tiles.assess([case])[0].probability)

    return bench.each_file(doing, read, uploads)


def _labelled(readings: Sequence[Reading | None], *policies: DetectionPolicy) -> Labelled:
    judged = list(filter(None, readings))
    before, after = (
        share_reaching((reading.probability(policy) for reading in judged), len(judged), policy.ai_from)
        for policy in policies
    )
    return Labelled(before=before, after=after, left_out=len(readings) - len(judged))
