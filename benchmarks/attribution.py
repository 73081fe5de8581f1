"""How often a set of held-out works, or of generated images, is attributed to its artist."""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import typer

from artunmasked import Screener
from artunmasked.attribution.profiles import artist_profile, set_profile
from artunmasked.attribution.ranking import Ranker, probabilities
from artunmasked.attribution.recipe import Recipe
from artunmasked.attribution.styles import StyleEncoder, Styles
from artunmasked.bundle import Bundle
from artunmasked.default_bundle import find_bundle
from artunmasked.runtime.engines import load_networks
from artunmasked.runtime.tuning import choose_engines
from artunmasked_sparse_ops import PAPER_RULE, assemble, top_artists
from attribution_sets import for_each_seen
from setting import files_below, indexed, machine

SET, MOST_WORKS = 10, 100
_TOPS = (1, 5, 10)
_TWO_WORKS_EVERY = 10  # artists


class Trial(NamedTuple):
    """A gallery, and sets with the number of their artist in it. A larger number is that of a stranger."""

    gallery: Sequence[Styles]
    sets: Sequence[tuple[int, Styles]]


def main(works: Path, generated: Path | None = None, bundle: Path | None = None, draws: int = 10) -> None:
    """WORKS holds <artist>/<work>, as attribution_sets.py leaves it. GENERATED holds <generator>/<artist>/<image>."""
    models, names = find_bundle(bundle), sorted(folder.name for folder in works.iterdir())
    recipe, describe = Recipe.of(models), _describer(models)
    files = [_shuffled(files_below(works / name))[: SET + MOST_WORKS] for name in names]
    artists, rng = list(map(describe, files)), np.random.default_rng(0)
    print(f"{machine()}\n{len(artists)} artists, {sum(map(len, artists)):,} works, {draws} draws")
    drawn = [[rng.permutation(styles) for styles in artists] for _ in range(draws)]

    print("\n| Sets | Method | Count | Top-1 | Top-5 | Top-10 |\n|---|---|---|---|---|---|")
    paper = msgspec.structs.replace(recipe, rule=PAPER_RULE, longest=3, relaxed=False)
    for size in (SET, 3, 1):
        trials = [_held_out(each, size) for each in drawn]
        _print_ranks(f"{size} held out", trials, recipe, paper if size == SET else None)
    _print_ranks("Artist with 2 works", itertools.starmap(_with_two_works, enumerate(drawn)), recipe)
    for folder in sorted(generated.iterdir()) if generated else ():
        sets = [(names.index(each.name), describe(files_below(each))) for each in sorted(folder.iterdir())]
        _print_ranks(folder.name, [Trial(artists, sets)], recipe)

    print("\n| Artists | Set | Members: rightly named | Wrongly named | Strangers named |\n|---|---|---|---|---|")
    for count, size in itertools.product((5, 20, 100), (SET, 1)):
        trials = [_held_out([each[number] for number in rng.permutation(len(each))], size) for each in drawn]
        _print_naming(count, size, trials, recipe)
    _print_indexed(models, names, files, artists, recipe)


def _shuffled(files: list[Path]) -> list[Path]:
    return random.Random(0).sample(files, len(files))


def _describer(bundle: Bundle) -> Callable[[Sequence[Path]], Styles]:
    networks = load_networks(bundle, choose_engines(bundle, "auto"))
    encoder = StyleEncoder.of(bundle, networks)

    def describe(files: Sequence[Path]) -> Styles:
        return encoder.read(b"".join(for_each_seen(bundle, networks, files, lambda seen: encoder.describe([seen])[0])))

    return describe


def _held_out(artists: Sequence[Styles], size: int, kept: int = MOST_WORKS) -> Trial:
    return Trial([works[SET:][:kept] for works in artists], list(enumerate(works[:size] for works in artists)))


def _with_two_works(draw: int, artists: Sequence[Styles]) -> Trial:
    """Leave some artists two works among the others' many, and take only their sets."""
    trial, few = _held_out(artists, SET), range(draw % _TWO_WORKS_EVERY, len(artists), _TWO_WORKS_EVERY)
    gallery = [works[:2] if number in few else works for number, works in enumerate(trial.gallery)]
    return Trial(gallery, [trial.sets[number] for number in few])


def _rankings(trial: Trial, recipe: Recipe, paper: Recipe | None) -> Iterator[tuple[str, Sequence[Sequence[int]]]]:
    ranker = Ranker([artist_profile(works, recipe) for works in trial.gallery], recipe.rule)
    compared = [ranker.compare(set_profile(images, recipe)) for _, images in trial.sets]
    yield "Both", [np.argsort(-each.log_odds(recipe.weights)) for each in compared]
    yield "Classifier", [np.argsort(-each.cosines) for each in compared]
    for method, settings in {"TagMatch": recipe, "TagMatch, the paper's rule": paper}.items():
        if settings is not None:
            matrix = assemble([artist_profile(works, settings).tags for works in trial.gallery])
            sets = [set_profile(images, settings).tags for _, images in trial.sets]
            yield method, top_artists(matrix, sets, settings.rule).artists


def _print_ranks(title: str, trials: Iterable[Trial], recipe: Recipe, paper: Recipe | None = None) -> None:
    found = defaultdict(list)
    for trial in trials:
        for method, rankings in _rankings(trial, recipe, paper):
            found[method] += [_found(artist, ranked) for (artist, _), ranked in zip(trial.sets, rankings, strict=True)]
    for method, rows in found.items():
        _print_row(title, method, len(rows), *_shares(rows))


def _print_naming(count: int, size: int, trials: Iterable[Trial], recipe: Recipe) -> None:
    """Cut the artists into galleries of `count`. Each meets its own artists' sets, and as many strangers' or all."""
    members, strangers = [], []
    for trial in trials:
        for start in range(0, len(trial.gallery) - count + 1, count):
            ranker = Ranker([artist_profile(works, recipe) for works in trial.gallery[start:][:count]], recipe.rule)
            for place, (_, images) in enumerate([*trial.sets[start:], *trial.sets[:start]][: 2 * count]):
                scores = probabilities(ranker.compare(set_profile(images, recipe)).log_odds(recipe.weights))
                named = scores.sum() >= recipe.in_gallery_from
                if place < count:
                    members.append([named and scores.argmax() == place, named and scores.argmax() != place])
                else:
                    strangers.append([named])
    if strangers:
        _print_row(count, size, *_shares(members), *_shares(strangers))


def _print_indexed(
    bundle: Bundle, names: list[str], files: Sequence[list[Path]], artists: Sequence[Styles], recipe: Recipe
) -> None:
    """A gallery describes its renditions, where the rest of this benchmark describes the files. Compare the two."""
    print("\n| Ten works an artist | Method | Count | Top-1 | Top-5 | Top-10 |\n|---|---|---|---|---|---|")
    _print_ranks("From the files", [_held_out(artists, SET, kept=SET)], recipe)
    references = [file for theirs in files for file in theirs[SET:][:SET]]
    with indexed(bundle, references) as gallery, Screener(gallery, bundle) as screener:
        rows = [_found(name, screener.attribute(own[:SET]).shortlist) for name, own in zip(names, files, strict=True)]
    _print_row("Through `index` and `attribute`", "Both", len(rows), *_shares(rows))


def _found(artist: object, ranked: Sequence[object]) -> list[bool]:
    return [artist in ranked[:top] for top in _TOPS]


def _shares(rows: Sequence[Sequence[bool]]) -> list[str]:
    return [f"{share:.1%}" for share in np.mean(rows, axis=0)]


def _print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
