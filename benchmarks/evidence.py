"""Fit the shipped calibration, and measure its design on held-out artists and on real derivations."""

import shelve
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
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
from artunmasked.evidence.fitting import FOLDS, TIES, Quality, fit_fusion
from artunmasked.evidence.fusion import BANDS, CHANNELS, Fusion, score_of
from artunmasked.evidence.metrics import CHANNEL_OF, GAUGES
from artunmasked.evidence.semantic import Observer
from artunmasked.runtime.engines import load_networks
from artunmasked.runtime.tuning import choose_engines
from artunmasked_client import ImageError
from evidence_sets import STRESSES, Labelled, made_pairs, real_pairs
from setting import machine

Measured = list[tuple[Labelled, Example]]
Judged = list[tuple[Labelled, Example, Fusion]]  # with a calibration that never saw the pair's artist


def main(data: Path, out: Path, bundle: Path | None = None, stressed: int = 36, probed: int = 8) -> None:
    """DATA is laid out as docs/evidence.md says. OUT keeps each pair's result, so a run resumes, and compact.json."""
    models = find_bundle(bundle)
    bench = Bench(models, load_networks(models, choose_engines(models, "auto")))
    observer, policy = Observer(models, bench.networks), models.manifest.policy
    read, turn = lru_cache(16)(observer.read), Lock()
    out.mkdir(parents=True, exist_ok=True)

    def kept(key: object, work: Callable[[], Any]) -> Any:
        with turn, shelve.open(out / "results") as results:
            if str(key) in results:
                return results[str(key)]
        result = work()
        with turn, shelve.open(out / "results") as results:
            results[str(key)] = result
        return result

    def measure(pair: Labelled, stress: str | None) -> Example | None:
        upload = pair.upload.read_bytes()
        if stress:
            upload = jpeg(STRESSES[stress](picture_in(upload), np.random.default_rng(seed_for(pair.upload.name))))
        try:
            sights = read(upload), read(pair.reference.read_bytes())
        except ImageError:  # a blank canvas
            return None
        return Example.of(*sights, observer, policy.matching, derived=pair.derived, artist=pair.artist)

    def measured(pairs: Sequence[Labelled], stress: str | None = None) -> Measured:
        examples = bench.each("", lambda pair: kept((pair, stress), partial(measure, pair, stress)), pairs)
        return [each for each in zip(pairs, examples, strict=True) if each[1]]

    made = kept("made", lambda: measured(list(made_pairs(sorted((data / "works").iterdir()), out / "repaints"))))
    fit = partial(_fit, embedder=embedder_name(models))
    shipped, held_out = fit(made), _held_out(made, fit)
    (out / "compact.json").write_bytes(msgspec.json.encode(shipped) + b"\n")
    abstract = (data / "abstract.txt").read_text().split()
    print(f"{machine()}\nFitted on {shipped.pairs}\n{shipped.thresholds}\n")
    _print_set("held-out artists", held_out)
    _print_set("  abstract painters", [each for each in held_out if each[0].artist in abstract])
    leaks = ({one.code for one in cautions(f.familiar, *example.traces)} for _, example, f in held_out)
    _print_set(
        "  no image in the fit", [each for each, codes in zip(held_out, leaks, strict=True) if "leak" not in codes]
    )
    for kind in ("same artist", "same palette"):
        _print_set(f"  against {kind}", [each for each in held_out if each[0].kind in ("repaint", kind)])
    real = [(*each, shipped) for each in measured(list(real_pairs(data)))]
    _print_set("real derivations", real)
    for kind in sorted({pair.kind for pair, *_ in real}):
        _print_set(f"  {kind}", [each for each in real if each[0].kind == kind])

    print("\nAblations, each fitted again: held-out artists, then real derivations")
    variants = {"equal weights within channels": {"ties": TIES[-1:]}}
    for channel in CHANNELS:
        variants[f"{channel} alone"] = {"without": {name for name, its in CHANNEL_OF.items() if its != channel}}
        variants[f"without {channel}"] = {"without": {name for name, its in CHANNEL_OF.items() if its == channel}}
    variants["without colour"] = {"without": {name for name, gauge in GAUGES.items() if gauge.of_colour}}
    for name, options in variants.items():
        whole = fit(made, resamples=1, **options)
        print(name, _quality(_held_out(made, partial(fit, **options))), _quality([(*each[:2], whole) for each in real]))
    print(
        "the paper's index",
        *(_quality(each, lambda f, values: f.index(values).probability) for each in (held_out, real)),
    )

    print("\nStress")
    fold = held_out[0][2]
    theirs = [each for each in held_out if each[2] is fold]
    flagged = {each[0]: _flagged(each) for each in theirs[:stressed]}
    print("none", _quality(theirs[:stressed]))
    for stress in STRESSES:
        judged = [(*each, fold) for each in measured(list(flagged), stress)]
        same = sum(flagged[each[0]] == _flagged(each) for each in judged)
        print(stress, _quality(judged), f"on the same side of the screening threshold: {same} of {len(judged)}")

    print("\nProbes of the pairs that reach the screening threshold")
    screener = lru_cache(1)(
        lambda at: Screener(bundle=models, policy=msgspec.structs.replace(policy, evidence=fits[at]))
    )
    fits = {id(each[2]): each[2] for each in held_out + real}
    for name, judged in (("held-out", held_out), ("real", real)):
        for derived in (True, False):
            chosen = [each for each in judged if each[0].derived == derived and _flagged(each)]
            found = [
                kept((pair, "probes"), lambda p=pair, f=fusion: screener(id(f)).compare(p.upload, p.reference))
                for pair, _, fusion in (chosen[:: max(1, len(chosen) // probed)] if name == "real" else chosen)[:probed]
            ]
            failed = Counter(probe.name for one in found for probe in one.probes if not probe.holds)
            failed["plain"] = sum(caution.code == "plain" for one in found for caution in one.cautions)
            print(f"{name}, {derived=}:", Counter(one.disposition for one in found), "failed:", failed)
    timed = [each[0] for each in real if _flagged(each)][:2] + [each[0] for each in real if not _flagged(each)][:2]
    print(*kept("times", lambda: _times(screener(id(shipped)), timed)), sep="\n")


def _fit(made: Measured, *, without: Any = (), **options: Any) -> Fusion:
    """A metric is left out by making it constant for the fit, and weightless after."""
    examples = [replace(one, values={k: v * (k not in without) for k, v in one.values.items()}) for _, one in made]
    counts = Counter(pair.kind for pair, _ in made)
    described = (
        f"{len(made)} pairs, from 224 px WikiArt paintings by {len({pair.artist for pair, _ in made})} artists: "
        f"{counts['repaint']} works with a loose repainting by a program, {counts['same artist']} with another work "
        f"by their artist, and {counts['same palette']} with the nearest palette by another"
    )
    fusion = fit_fusion(examples, pairs=described, **options)[0]
    terms = [msgspec.structs.replace(term, weight=0) if term.name in without else term for term in fusion.terms]
    return msgspec.structs.replace(fusion, terms=terms)


def _held_out(made: Measured, fit: Callable[..., Fusion]) -> Judged:
    """Each fold's scale, weights, penalty and thresholds all come from the other artists."""
    artists, judged = sorted({pair.artist for pair, _ in made}), []
    for fold in (set(artists[start::FOLDS]) for start in range(FOLDS)):
        fusion = fit([each for each in made if each[0].artist not in fold], resamples=1)
        judged += [(*each, fusion) for each in made if each[0].artist in fold]
    return judged


def _score(fusion: Fusion, values: dict[str, float]) -> float:
    return score_of(fusion.log_odds(values))


def _flagged(judged: tuple[Labelled, Example, Fusion]) -> bool:
    _, example, fusion = judged
    return fusion.band(_score(fusion, example.values)) in BANDS[2:]


def _quality(judged: Judged, score: Callable[..., float] = _score) -> Quality:
    return Quality.of(*map(np.array, zip(*((one.derived, score(f, one.values)) for _, one, f in judged), strict=True)))


def _print_set(name: str, judged: Judged) -> None:
    labels = np.array([one.derived for _, one, _ in judged])
    scores = np.array([_score(fusion, one.values) for _, one, fusion in judged])
    bands = np.array([BANDS.index(fusion.band(score)) for (*_, fusion), score in zip(judged, scores, strict=True)])
    print(f"{name}: {labels.sum()} + {(~labels).sum()}", auc(scores[~labels], scores[labels]), _quality(judged))
    for level, band in enumerate(BANDS[1:], 1):
        caught, wrong = (Rate.of((bands[side] >= level).sum(), side.sum()) for side in (labels, ~labels))
        print(f"    from {band}: {caught.count} derived, {caught}; {wrong.count} others, {wrong}")
    warned = (code for _, one, f in judged for code in {each.code for each in cautions(f.familiar, *one.traces)})
    print("    cautions:", Counter(warned))


def _times(screener: Screener, pairs: list[Labelled]) -> list[str]:
    """CPU seconds, taken in turns. The screening is without a gallery, which is the cheapest that there is."""
    tasks = {
        "screening": lambda pair: screener.screen(pair.upload),
        "comparison": lambda pair: screener.compare(pair.upload, pair.reference),
        "dossier": lambda pair: screener.dossier(pair.upload, pair.reference),
    }
    seconds: dict[str, list[float]] = {name: [] for name in tasks}
    for pair in [pairs[-1], *pairs]:  # the first warms up
        for name, task in tasks.items():
            start = time.process_time()
            task(pair)
            seconds[name].append(time.process_time() - start)
    unit = np.mean(seconds["screening"][1:])
    return [
        f"{name}, in screenings of {unit:.3f} s: {np.round(taken[1:] / unit, 1)}" for name, taken in seconds.items()
    ]


if __name__ == "__main__":
    typer.run(main)
