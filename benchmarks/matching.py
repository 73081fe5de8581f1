"""How many derived images are traced to their source, and how many others are matched, beside SSCD and PDQ."""

import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
import typer

import peers
from artunmasked import Screener
from artunmasked.default_bundle import find_bundle
from artunmasked.evaluation.rates import Rate
from artunmasked.runtime.rows import usable_cores
from artunmasked_client import Match, Result, Upload
from matching_sets import NINE, Derived, derivations, edits
from setting import files_below, index, machine

Found = list[bool]


def main(data: Path, out: Path, sscd: Path, bundle: Path | None = None, each: int = 100, crowd: int = 3000) -> None:
    """DATA is laid out as docs/benchmarks.md says. OUT keeps the gallery and each step's results, so a run resumes."""
    models, gallery = find_bundle(bundle), out / "gallery"
    works, real = files_below(data / "works"), derivations(data)
    references = works + sorted({pair.source for pair in real})
    derived = [*edits(data, out / "edits", each), *real]

    def screened(step: str, uploads: Sequence[Path | Upload]) -> list[list[Match]]:
        if not (kept := out / f"{step}.json").exists():
            with Screener(gallery, models) as screener:
                kept.write_bytes(msgspec.json.encode(list(screener.screen_many(uploads))))
        return [result.matches for result in msgspec.json.decode(kept.read_bytes(), type=list[Result])]

    print(f"{machine()}\n{len(references)} references")
    index(models, references, gallery)
    relations = _relations(derived, screened("derived", [pair.upload for pair in derived]))
    others = [
        [match for match in matches if match.work != str(work)]
        for work, matches in zip(works, screened("works", works), strict=True)
    ]
    _print_false_matches("other works of the gallery", others)
    columns = {"ours": [relation is not None for relation in relations]}
    columns |= _peers(derived, references, len(works), sum(map(bool, others)), peers.sscd(sscd))
    for kind in sorted((data / "unrelated").iterdir()):
        _print_false_matches(f"unrelated, {kind.name}", screened(f"unrelated-{kind.name}", files_below(kind)))

    distractors = files_below(data / "distractors")
    index(models, distractors, gallery)
    crowded = _relations(derived, screened("crowded", [pair.upload for pair in derived]))
    columns[f"ours, {len(distractors)} more works"] = [relation is not None for relation in crowded]
    _print_recall(derived, columns, relations)
    paintings = random.Random(0).sample(files_below(data / "unrelated/paintings"), crowd)
    matches = screened("crowd", [Upload(path, uploader=path.parent.name) for path in paintings])
    _print_false_matches("unrelated, in the large gallery", [[one for one in row if not one.own] for row in matches])


def _relations(derived: Sequence[Derived], matches: Sequence[list[Match]]) -> list[str | None]:
    return [
        next((match.relation for match in found if match.work == str(pair.source)), None)
        for pair, found in zip(derived, matches, strict=True)
    ]


def _peers(
    derived: Sequence[Derived], references: list[Path], works: int, ours: int, sscd: peers.Peer
) -> dict[str, Found]:
    """A peer finds a source that passes its threshold, at whatever rank. `ours` counts our wrongly matched works."""
    sources = [references.index(pair.source) for pair in derived]
    columns = {}
    for name, peer in (("SSCD", sscd), ("PDQ", peers.pdq)):
        known, asked = (_described(peer, paths) for paths in (references, [pair.upload for pair in derived]))
        nearest_other = np.sort((known[:works] @ known.T - 2 * np.eye(works, len(known))).max(axis=1))[::-1]
        thresholds = {name: peers.PDQ_THRESHOLD}
        if name == "SSCD":
            thresholds = {"SSCD at our rate": nearest_other[ours], "SSCD at 1%": nearest_other[works // 100]}
        for label, threshold in thresholds.items():
            print(f"{label}: above {threshold:.3f}, other works {Rate.of((nearest_other > threshold).sum(), works)}")
            columns[label] = ((asked * known[sources]).sum(axis=1) > threshold).tolist()
    return columns


def _described(peer: peers.Peer, paths: Sequence[Path]) -> np.ndarray:
    with ThreadPoolExecutor(usable_cores()) as pool:
        return np.stack(list(pool.map(lambda path: peer(path.read_bytes()), paths)))


def _print_false_matches(name: str, matches: Sequence[list[Match]]) -> None:
    for relation in ("copy", "imitation"):
        count = sum(bool(found) and found[0].relation == relation for found in matches)
        print(f"{name}: {count} of {len(matches)} called {relation}, {Rate.of(count, len(matches))}")


def _print_recall(derived: Sequence[Derived], columns: dict[str, Found], relations: Sequence[str | None]) -> None:
    def row(name: str, wanted: Callable[[str], bool]) -> None:
        rows = [number for number, pair in enumerate(derived) if wanted(pair.group)]
        shares = [f"{np.mean([found[number] for number in rows]):.3f}" for found in columns.values()]
        called = [str(sum(relations[number] == relation for number in rows)) for relation in ("copy", "imitation")]
        print("|", " | ".join([name, str(len(rows)), *shares, *called]), "|")

    print("|", " | ".join(["", "uploads", *columns, "called copy", "called imitation"]), "|")
    for group in dict.fromkeys(pair.group for pair in derived):
        row(group, group.__eq__)
    row("the nine edits", NINE.__contains__)


if __name__ == "__main__":
    typer.run(main)
