"""Fit the shipped calibration on half of the artists, and measure it on the other half and on real derivations."""

import pickle
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import typer

from artunmasked import Screener
from artunmasked.calibration.bench import Bench
from artunmasked.default_bundle import find_bundle
from artunmasked.evaluation.derivation import picture_in, seed_for
from artunmasked.evaluation.edits import jpeg
from artunmasked.evaluation.rates import Rate
from artunmasked.evaluation.roc import auc
from artunmasked.evidence.comparer import embedder_name
from artunmasked.evidence.examples import Example
from artunmasked.evidence.familiarity import cautions
from artunmasked.evidence.fitting import TIES, Quality, fit_fusion
from artunmasked.evidence.fusion import BANDS, CHANNELS, Fusion, logistic
from artunmasked.evidence.metrics import CHANNEL_OF, GAUGES
from artunmasked.evidence.semantic import Observer
from artunmasked.runtime.engines import load_networks
from artunmasked.runtime.tuning import choose_engines
from artunmasked_client import ImageError
from evidence_sets import STRESSES, Labelled, made_pairs, real_pairs
from setting import machine

Measured = list[tuple[Labelled, Example]]


def main(
    data: Path, out: Path, bundle: Path | None = None, stressed: int = 60, timed: int = 6, report: bool = True
) -> None:
    """DATA is laid out as docs/evidence.md says. OUT keeps each step's results, so a run resumes, and compact.json."""
    models = find_bundle(bundle)
    bench = Bench(models, load_networks(models, choose_engines(models, "auto")))
    observer = Observer(models, bench.networks)
    read = lru_cache(16)(observer.read)
    out.mkdir(parents=True, exist_ok=True)

    def kept(step: str, work: Callable[[], Any]) -> Any:
        if not (path := out / f"{step}.pickle").exists():
            path.write_bytes(pickle.dumps(work()))
        return pickle.loads(path.read_bytes())

    def measured(pairs: Sequence[Labelled], stress: str | None = None) -> Measured:
        def one(pair: Labelled) -> Example | None:
            upload = pair.upload.read_bytes()
            if stress:
                upload = jpeg(STRESSES[stress](picture_in(upload), np.random.default_rng(seed_for(pair.upload.name))))
            try:
                sights = read(upload), read(pair.reference.read_bytes())
            except ImageError:  # a blank canvas
                return None
            return Example.of(
                *sights, observer, models.manifest.policy.matching, derived=pair.derived, artist=pair.artist
            )

        return [each for each in zip(pairs, bench.each("", one, pairs), strict=True) if each[1]]

    artists = sorted((data / "works").iterdir())
    fit = kept("fit", lambda: measured(list(made_pairs(artists[::2], out / "repaints"))))
    test = kept("test", lambda: measured(list(made_pairs(artists[1::2], out / "repaints"))))
    real = kept("real", lambda: measured(list(real_pairs(data))))
    sample = [pair for pair, _ in test[:stressed]]
    stresses = {name: kept(name, lambda name=name: measured(sample, name)) for name in STRESSES if sample}
    if not report:
        return

    def fitted(keep: Callable[[str], bool] = bool, ties: Sequence[float] = TIES) -> Fusion:
        """A metric is left out by making it constant."""
        examples = [replace(one, values={k: v * keep(k) for k, v in one.values.items()}) for _, one in fit]
        return fit_fusion(examples, pairs=_described(fit), embedder=embedder_name(models), ties=ties)[0]

    fusion = fitted()
    (out / "compact.json").write_bytes(msgspec.json.encode(fusion) + b"\n")
    abstract = (data / "abstract.txt").read_text().split()
    print(f"{machine()}\nFitted on {fusion.pairs}\n{fusion.thresholds}\n\nSets")
    _print_set("held-out artists", test, fusion)
    _print_set("  abstract painters", [each for each in test if each[0].artist in abstract], fusion)
    for kind in ("same artist", "same palette"):
        _print_set(f"  against {kind}", [each for each in test if each[0].kind in ("repaint", kind)], fusion)
    _print_set("real derivations", real, fusion)
    for kind in sorted({pair.kind for pair, _ in real}):
        _print_set(f"  {kind}", [each for each in real if each[0].kind == kind], fusion)

    print("\nAblations, each fitted again: held-out artists, then real derivations")
    variants = {"all": fusion, "equal weights within channels": fitted(ties=TIES[-1:])}
    for channel in CHANNELS:
        variants[f"{channel} alone"] = fitted(lambda name, channel=channel: CHANNEL_OF[name] == channel)
        variants[f"without {channel}"] = fitted(lambda name, channel=channel: CHANNEL_OF[name] != channel)
    variants["without colour"] = fitted(lambda name: not GAUGES[name].of_colour)
    for name, variant in variants.items():
        print(name, *(Quality.of(_labels(pairs), _scores(pairs, variant)) for pairs in (test, real)))
    indexed = ([fusion.index(one.values).probability for _, one in pairs] for pairs in (test, real))
    print("the paper's index", *map(Quality.of, map(_labels, (test, real)), map(np.array, indexed)))

    print("\nStress")
    before = {
        pair: fusion.band(score) in BANDS[2:] for (pair, _), score in zip(test, _scores(test, fusion), strict=True)
    }
    for name, pairs in {"none": test[:stressed], **stresses}.items():
        scores = _scores(pairs, fusion)
        same = sum(before[pair] == (fusion.band(s) in BANDS[2:]) for (pair, _), s in zip(pairs, scores, strict=True))
        print(name, Quality.of(_labels(pairs), scores), f"same side of the screening threshold: {same} of {len(pairs)}")

    with Screener(bundle=models, policy=msgspec.structs.replace(models.manifest.policy, evidence=fusion)) as screener:
        for name, pairs in (("held-out", test), ("real", real)):
            flagged = [each[0] for each, s in zip(pairs, _scores(pairs, fusion), strict=True) if s >= fusion.cuts[1]]
            for derived in (True, False):
                chosen = [pair for pair in flagged if pair.derived == derived]
                chosen = chosen[:: max(1, len(chosen) // 25)]
                found = kept(
                    f"probes {name} {derived}", lambda c=chosen: [screener.compare(p.upload, p.reference) for p in c]
                )
                failed = Counter(probe.name for one in found for probe in one.probes if not probe.holds)
                print(f"\nFlagged, {name}, {derived=}:", Counter(one.disposition for one in found), "failed:", failed)
        _print_times(screener, [pair for pair, _ in real[:: len(real) // timed | 1]])


def _described(pairs: Measured) -> str:
    counts = Counter(pair.kind for pair, _ in pairs)
    return (
        f"{len(pairs)} pairs, from 224 px WikiArt paintings by {len({pair.artist for pair, _ in pairs})} artists: "
        f"{counts['repaint']} works with a loose repainting by a program, {counts['same artist']} with another work "
        f"by their artist, and {counts['same palette']} with the nearest palette by another"
    )


def _labels(pairs: Measured) -> np.ndarray:
    return np.array([one.derived for _, one in pairs])


def _scores(pairs: Measured, fusion: Fusion) -> np.ndarray:
    return logistic([fusion.log_odds(one.values) for _, one in pairs])


def _print_set(name: str, pairs: Measured, fusion: Fusion) -> None:
    labels, scores = _labels(pairs), _scores(pairs, fusion)
    print(
        f"{name}: {labels.sum()} + {(~labels).sum()}", auc(scores[~labels], scores[labels]), Quality.of(labels, scores)
    )
    for band, cut in zip(BANDS[1:], fusion.cuts, strict=True):
        caught, wrong = (Rate.of((scores[side] >= cut).sum(), side.sum()) for side in (labels, ~labels))
        print(f"    from {band}: {caught.count} derived, {caught}; {wrong.count} others, {wrong}")
    print(
        "    cautions:",
        Counter(c for _, one in pairs for c in {c.code for c in cautions(fusion.familiar, *one.traces)}),
    )


def _print_times(screener: Screener, pairs: list[Labelled]) -> None:
    """CPU seconds, taken in turns. The screening is without a gallery, which is the cheapest that there is."""
    tasks = {
        "screening": lambda pair: screener.screen(pair.upload),
        "comparison": lambda pair: screener.compare(pair.upload, pair.reference),
        "dossier": lambda pair: screener.dossier(pair.upload, pair.reference),
    }
    seconds: dict[str, list[float]] = {name: [] for name in tasks}
    for pair in [pairs[0], *pairs]:
        for name, task in tasks.items():
            start = time.process_time()
            task(pair)
            seconds[name].append(time.process_time() - start)
    unit = np.mean(seconds["screening"][1:])
    for name, (_, *taken) in seconds.items():
        print(
            f"{name}: {np.mean(taken):.3f} s, or {np.mean(taken) / unit:.1f} screenings; most {max(taken) / unit:.1f}"
        )


if __name__ == "__main__":
    typer.run(main)
