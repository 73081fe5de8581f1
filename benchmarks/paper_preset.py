"""The `paper` preset's accuracy: the paper's CLIP ablation (its Table 4), and verdicts under our rules and its own."""

import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import typer

from artunmasked.arrays import Floats
from artunmasked.attribution.concepts import Seen
from artunmasked.attribution.written import WrittenConcepts
from artunmasked.bundle import Bundle
from artunmasked.cli.inputs import Inputs
from artunmasked.clip import ClipEncoder
from artunmasked.devices import Device
from artunmasked.file_names import slug
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked.runtime.engines import load_network
from artunmasked.runtime.network import CLIP
from artunmasked.runtime.rows import usable_cores
from artunmasked.runtime.tuning import choose_engines
from artunmasked_export.paper import CLIPS, PaperPreset, build_paper_bundle
from artunmasked_sparse_ops import (
    INDEX_TAGS,
    PAPER_RULE,
    QUERY_TAGS,
    assemble,
    atomic_tags,
    count_signature,
    top_artists,
)
from setting import machine

_STEPS = ("Load", "Embed", "Cosine", "Sig", "TagMatch")
_UNREAD = np.empty(0)


def main(
    works: Path,
    sets: Path,
    out: Path,
    spai: Path = typer.Option(),  # noqa: B008
    labels: Path | None = None,
    clip: list[str] = list(CLIPS),  # noqa: B006
    embedder: str = PaperPreset.embedder,
    device: Device = "cpu",
) -> None:
    """WORKS and SETS hold a folder for each artist: their works, and one set of other works or of imitations.

    --labels are as `artunmasked evaluate` takes them. OUT keeps the bundles, galleries and reports.
    """
    artists = sorted(folder.name for folder in works.iterdir() if folder.is_dir())
    tested = sorted(folder.name for folder in sets.iterdir() if folder.is_dir())
    if not tested or not set(tested) <= set(artists):
        raise typer.BadParameter("SETS needs folders, each named as one in WORKS is")
    homes = {name: out / slug(name) for name in clip}
    for name, home in homes.items():
        if not (home / "bundle").exists():
            build_paper_bundle(home / "bundle", PaperPreset(spai=spai, embedder=embedder, clip=name))

    print(f"{machine()}; {device}\n{len(artists)} artists, {len(tested)} sets\n")
    print(f"| Model | Top-5 | Top-10 | {' | '.join(f'{step} (s)' for step in _STEPS)} |\n{'|---' * (3 + len(_STEPS))}|")
    for name, home in homes.items():
        folders = [*(works / artist for artist in artists), *(sets / artist for artist in tested)]
        ranked, seconds = _tagmatch(Bundle.open(home / "bundle"), folders, len(artists), device)
        places = ranked == np.array([artists.index(artist) for artist in tested])[:, None]
        cells = [f"{places[:, :top].any(axis=1).mean():.2%}" for top in (5, 10)]
        print(f"| {name} | {' | '.join([*cells, *(f'{each:.1f}' for each in seconds)])} |", flush=True)

    for name, home in homes.items() if labels else ():
        models = "--bundle", home / "bundle", "--device", device
        _run("index", home / "gallery", works, *models, stdout=subprocess.DEVNULL)
        for rules, policy in {"calibrated": (), "published": ("--policy", "published")}.items():
            print(f"\n{name}, under the {rules} rules", flush=True)
            _run("evaluate", labels, "--gallery", home / "gallery", "--out", home / rules, *models, *policy)


def _tagmatch(bundle: Bundle, folders: list[Path], artists: int, device: Device) -> tuple[np.ndarray, list[float]]:
    """Rank the first `artists` folders for each of the rest, by the paper's rule, and time each of `_STEPS`."""
    engine, seconds = choose_engines(bundle, "auto", device)[CLIP], []

    @contextmanager
    def timed() -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds.append(time.perf_counter() - start)

    def embed(data: bytes) -> Floats:
        return encoder.embed([views.overview(decode(data).pixels)])[0]

    with timed():
        encoder = ClipEncoder(bundle.manifest.clip, load_network(bundle, CLIP, engine))
        source = WrittenConcepts(bundle, {CLIP: encoder.network})
    with timed(), ThreadPoolExecutor(usable_cores()) as pool:
        files = (Inputs([folder], None, ours=[]) for folder in folders)
        vectors = [list(pool.map(lambda item: embed(item.upload().read()), theirs)) for theirs in files]
    with timed():
        scores = [source.score([Seen(_UNREAD, _UNREAD, _UNREAD, one) for one in theirs]) for theirs in vectors]
        aspects = np.array([concept.aspect for concept in source.concepts])
        tags = [atomic_tags(theirs, aspects, top=INDEX_TAGS) for theirs in scores]
    with timed():
        matrix = assemble([count_signature(theirs) for theirs in tags[:artists]])
    with timed():
        ranking = top_artists(
            matrix, [count_signature(theirs[:, :QUERY_TAGS]) for theirs in tags[artists:]], PAPER_RULE
        )
    return ranking.artists, seconds


def _run(*arguments: object, stdout: int | None = None) -> None:
    """Run a command. Status 1 only says that some files failed, which it has listed."""
    if subprocess.run([sys.executable, "-m", "artunmasked", *map(str, arguments)], stdout=stdout).returncode > 1:
        raise typer.Exit(2)


if __name__ == "__main__":
    typer.run(main)
