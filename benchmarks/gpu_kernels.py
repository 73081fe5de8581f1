"""Check the CUDA kernels on a real GPU, and time them against CuPy's array operations. The data is SYNTHETIC.

A stage of gpu.py. It needs only CuPy, SciPy and Typer.
"""

import functools
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np
import typer
from cupyx.profiler import benchmark

import artunmasked_sparse_ops as ops
from artunmasked_sparse_ops.queries import look_up
from synthetic_tags import Studio

SANITIZERS = "memcheck", "racecheck", "synccheck", "initcheck"
KERNEL_TOLERANCE, ARRAYS_TOLERANCE = 1e-5, 2e-3  # the array operations round their products to fp16


class Job(NamedTuple):
    name: str
    on_cpu: Callable[[], Sequence[Any]]
    by_kernel: Callable[[], Sequence[Any]]
    by_arrays: Callable[[], Sequence[Any]]  # may return only the first few results


def aligned_by_arrays(query: Any, reference: Any, weights: Any) -> tuple[Any, ...]:
    return summary_by_arrays((query * reference).sum(axis=2, dtype=np.float32), weights)


def best_match_by_arrays(query: Any, reference: Any, weights: Any) -> tuple[Any, ...]:
    return summary_by_arrays((query @ reference.swapaxes(1, 2)).max(axis=2).astype(np.float32), weights)


def summary_by_arrays(cosines: Any, weights: Any) -> tuple[Any, ...]:
    kept, total = weights > 0, weights.sum(axis=1)
    lowest, highest = cupy.where(kept, cosines, 1).min(axis=1), cupy.where(kept, cosines, -1).max(axis=1)
    mean = (cosines * weights).sum(axis=1) / cupy.where(total > 0, total, 1)
    return lowest * (total > 0), highest * (total > 0), mean, cosines


def scores_by_arrays(matrix: ops.ArtistMatrix, sets: list[ops.Signature], rule: ops.Rule) -> Any:
    queries, count = look_up(cupy, matrix, sets, rule), matrix.artist_count
    ends = queries.rarity.cumsum()
    pairings = cupy.arange(int(ends[-1]))  # of a set's composition with an artist who has it
    places = cupy.searchsorted(ends, pairings, side="right")
    entries = pairings + (queries.starts + queries.rarity - ends)[places]
    deviations = abs(matrix.frequencies[entries] - queries.frequencies.astype(np.float64)[places])
    gains = rule.worst(count) - queries.floors[places] - (1 - rule.weight) * deviations
    cells = (cupy.searchsorted(queries.bounds, places, side="right") - 1) * count + matrix.artists[entries]
    order = cupy.argsort(-gains)
    order = order[cupy.argsort(cells[order], kind="stable")]
    cells, shared = cells[order], cupy.bincount(cells, minlength=len(sets) * count)
    kept = pairings - (shared.cumsum() - shared)[cells] < rule.k
    means = rule.worst(count) - cupy.bincount(cells, gains[order] * kept, len(sets) * count) / rule.k
    return cupy.where(shared >= rule.min_shared, means, np.inf).reshape(len(sets), count)


def patch_jobs(pairs: int, patches: int, width: int) -> Iterator[Job]:
    random = np.random.default_rng(0)
    grids = random.standard_normal((2, pairs, patches, width), np.float32)
    grids = (grids / np.linalg.norm(grids, axis=-1, keepdims=True)).astype(np.float16)
    weights = random.integers(0, 3, (pairs, patches)).astype(np.float32)
    weights[0] = 0
    host = *grids, weights
    device = [cupy.asarray(each) for each in host]
    for fused, by_arrays in (ops.aligned_cosines, aligned_by_arrays), (ops.best_match_cosines, best_match_by_arrays):
        calls = (functools.partial(*call) for call in [(fused, *host), (fused, *device), (by_arrays, *device)])
        yield Job(f"{fused.__name__}, {pairs} pairs of {patches} x {width}", *calls)


def tagmatch_jobs(artists: int, works: int, count: int) -> Iterator[Job]:
    studio, rule = Studio(artists), ops.Rule()
    signatures = [ops.count_signature(tags) for tags in studio.gallery(works)]
    host = ops.assemble([*signatures[:-3], *signatures[:3]])  # the last three tie with the first
    device = host.to(cupy.asarray)
    sets = [ops.count_signature(tags) for tags in [*studio.sets(count - 1), np.empty((0, 1), int)]]
    size = f"{count} sets, {artists} artists"
    yield Job(
        f"score_artists, {size}",
        lambda: [ops.score_artists(host, sets, rule)],
        lambda: [ops.score_artists(device, sets, rule)],
        lambda: [scores_by_arrays(device, sets, rule)],
    )

    def top(matrix: ops.ArtistMatrix) -> tuple[Any, ...]:
        ranking = ops.top_artists(matrix, sets, rule)
        return ranking.scores, *ranking

    yield Job(
        f"top_artists (the arrays give no reasons), {size}",
        lambda: top(host),
        lambda: top(device),
        lambda: [cupy.sort(scores_by_arrays(device, sets, rule), axis=1)[:, :10]],
    )


def check(job: Job, *, arrays_too: bool) -> None:
    expected = job.on_cpu()
    for run, tolerance in [(job.by_kernel, KERNEL_TOLERANCE), (job.by_arrays, ARRAYS_TOLERANCE)][: 1 + arrays_too]:
        for ours, theirs in zip(run(), expected, strict=False):
            np.testing.assert_allclose(cupy.asnumpy(ours), theirs, rtol=0, atol=tolerance, err_msg=job.name)
    print(f"agrees with the CPU: {job.name}", flush=True)


def sanitize() -> None:
    if not (sanitizer := shutil.which("compute-sanitizer")):
        sys.exit("compute-sanitizer is not on PATH: memory access and races were NOT checked")
    for tool in SANITIZERS:
        command = [sanitizer, "--tool", tool, "--error-exitcode", "1", sys.executable, __file__, "--small"]
        subprocess.run(command, check=True)
        print(f"clean under {tool}", flush=True)


def milliseconds(run: Callable[[], Any]) -> float:
    return 1000 * statistics.median(benchmark(run, n_repeat=20, n_warmup=3).gpu_times[0])


def main(small: bool = False, sanitizer: bool = False) -> None:
    """Check agreement and time whole calls. SMALL checks a few awkward sizes, and SANITIZER does so under its tools."""
    if sanitizer:
        return sanitize()
    if small:
        cupy.cuda.set_allocator(None)  # in a pool, an overrun lands on memory that looks valid
    gpu = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    print(f"{gpu}; CuPy {cupy.__version__}; synthetic data")
    for job in [*patch_jobs(3, 133, 43), *tagmatch_jobs(261, 4000, 4)]:
        check(job, arrays_too=not small)
    if small:
        return
    for job in [*patch_jobs(1024, 196, 384), *patch_jobs(32, 196, 384), *tagmatch_jobs(5500, 200_000, 256)]:
        check(job, arrays_too=True)
        fused, arrays = milliseconds(job.by_kernel), milliseconds(job.by_arrays)
        print(f"    {fused:.3f} ms against {arrays:.3f} ms in array operations, {arrays / fused:.1f}x", flush=True)


if __name__ == "__main__":
    typer.run(main)
