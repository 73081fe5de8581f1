"""A gallery of a million works, nearly all of them SYNTHETIC vectors: recall, time, memory and screening speed."""

import contextlib
import itertools
import multiprocessing
import random
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import psutil
import sqlalchemy as sa
import typer
from threadpoolctl import threadpool_limits

from artunmasked import Screener, load_encoder
from artunmasked.arrays import Floats
from artunmasked.bench.synthetic import PROLIFIC, Painters, fill, furnish
from artunmasked.bundle import Bundle, short_hash
from artunmasked.cli.options import BundleOption
from artunmasked.default_bundle import find_bundle
from artunmasked.gallery import Candidate, Gallery, schema
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from setting import files_below, indexed, machine

QUERIES, ASKED, JUDGED = 100, (10, 32), 10

Queries = dict[str, tuple[Floats, str | None]]  # by kind: the vectors and their uploader


def make_galleries(folder: Path, bundle: Bundle, works: list[Path], total: int, dimensions: int) -> tuple[Path, Path]:
    """Return a gallery of the real works and one that has synthetic works too, reusing those of an earlier run."""
    home = folder / short_hash([bundle.manifest.fingerprint, total, list(map(str, works))])
    small, large, unfinished = home / "small", home / "large", home / "unfinished"
    if not large.exists():
        shutil.rmtree(home, ignore_errors=True)
        with indexed(bundle, works) as real:
            shutil.copytree(real, small)
        fill(shutil.copytree(small, unfinished), total, dimensions)
        unfinished.rename(large)
    return small, large


def search_all(path: Path, queries: Queries) -> dict[tuple[str, int], tuple[float, list[list[Candidate]]]]:
    """Report on opening a gallery. Return the median CPU seconds and the results, by kind of query and k."""
    process, results = psutil.Process(), {}
    before = peak = process.memory_info().rss
    start, start_cpu = time.perf_counter(), time.process_time()
    with threadpool_limits(1, "blas"), Gallery.open(path) as gallery, ThreadPoolExecutor(1) as pool:
        loading = pool.submit(gallery.refresh)
        while wait([loading], timeout=0.02).not_done:
            peak = max(peak, process.memory_info().rss)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
        print(f"{gallery.searchable():,} works opened in {seconds:.1f} s ({cpu_seconds:.1f} s of CPU)")
        for (kind, (vectors, uploader)), k in itertools.product(queries.items(), ASKED):
            times, found = [], []
            for vector in vectors:
                start_cpu = time.process_time()
                found.append(gallery.search(vector, k, uploader=uploader))
                times.append(time.process_time() - start_cpu)
            results[kind, k] = statistics.median(times), found
        after = process.memory_info().rss
        print(f"added memory: {(after - before) / 1e6:.0f} MB, at the peak {(max(peak, after) - before) / 1e6:.0f} MB")
    return results


def report_searches(path: Path, queries: Queries) -> None:
    # A new process has no freed memory to hide the gallery in.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        results = fresh.submit(search_all, path, queries).result()
    with Gallery.open(path) as gallery, gallery.database.reading() as connection:
        columns = schema.works.c.key, schema.works.c.artist == PROLIFIC, schema.vectors.c.data
        keys, prolific, blobs = zip(*connection.execute(sa.select(*columns).join(schema.vectors)), strict=True)
    keys, prolific = np.array(keys), np.array(prolific)
    stored = np.frombuffer(b"".join(blobs), schema.VECTOR_TYPE).reshape(len(keys), -1)
    for kind, (vectors, uploader) in queries.items():
        sides = [np.flatnonzero(prolific), np.flatnonzero(~prolific)] if uploader else [np.arange(len(keys))]
        exact = [
            {key for rows in sides for key in keys[rows[np.argpartition(-cosines[rows], JUDGED)[:JUDGED]]]}
            for cosines in vectors @ stored.T
        ]
        for k in ASKED:
            seconds, found = results[kind, k]
            recall = statistics.mean(
                len(truth & {each.key for each in hits}) / len(truth) for truth, hits in zip(exact, found, strict=True)
            )
            last = statistics.median(hits[-1].similarity for hits in found)
            print(f"{kind:>36}, k={k}: recall@{JUDGED} {recall:.3f}, {1000 * seconds:4.1f} ms, down to {last:.2f}")


def report_screening(bundle: Bundle, small: Path, large: Path, uploads: list[Path], rounds: int) -> None:
    with Screener(small, bundle) as on_small, Screener(large, bundle) as on_large:
        furnish(on_large, small, uploads)
        list(on_small.screen_many(uploads[:4]))
        seconds = {on_small: 0.0, on_large: 0.0}
        for turn, screener in itertools.product(range(rounds), seconds):  # in turns, so that drift hits both alike
            start = time.perf_counter()
            list(screener.screen_many(uploads[turn::rounds]))
            seconds[screener] += time.perf_counter() - start
    few, many = (len(uploads) / spent for spent in seconds.values())
    print(
        f"{len(uploads)} uploads: {few:.2f} a second on the small gallery, {many:.2f} on the large ({many / few:.0%})"
    )


def main(
    works: Path,
    uploads: Path,
    bundle: BundleOption = None,
    keep: Path | None = None,
    total: int = 1_000_000,
    each: int = 100,
    rounds: int = 4,
) -> None:
    """Index EACH of WORKS, add synthetic works up to TOTAL, and screen EACH of UPLOADS in ROUNDS, which may be 0.

    The galleries stay in the folder KEEP, if one is given, for the next run.
    """
    models = find_bundle(bundle)
    references, files = (
        random.Random(0).sample(found, min(each, len(found))) for found in map(files_below, (works, uploads))
    )
    encoder = load_encoder(models)
    real = np.stack([encoder.describe([views.overview(decode(file.read_bytes()).pixels)])[0].vector for file in files])
    painters = Painters(dimensions := real.shape[1])
    by_others, by_prolific = painters.paint(painters.artists(QUERIES)), painters.paint(np.zeros(QUERIES, int))
    queries: Queries = {
        "real uploads": (real, None),
        "synthetic uploads": (by_others, None),
        "in the prolific artist's style": (by_prolific, None),
        "the same, uploaded by that artist": (by_prolific, PROLIFIC),
    }
    print(
        f"{machine()}\n{len(references)} real works; the rest are synthetic vectors of length {dimensions}", flush=True
    )
    with contextlib.nullcontext(keep) if keep else tempfile.TemporaryDirectory() as folder:
        small, large = make_galleries(Path(folder), models, references, total, dimensions)
        report_searches(large, queries)
        if rounds:
            report_screening(models, small, large, files, rounds)


if __name__ == "__main__":
    typer.run(main)
