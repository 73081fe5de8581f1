"""TagMatch on the CPU against the plain version of the paper, on SYNTHETIC tags. Times are one thread's CPU time."""

import resource
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import typer
from threadpoolctl import threadpool_limits

import plain_tagmatch as plain
from artunmasked_sparse_ops import NONE, PAPER_RULE, Rule, assemble, count_signature, score_artists, top_artists
from setting import machine
from synthetic_tags import Studio


def timed(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return job(*arguments), time.process_time() - start


def main(artists: int = 5500, works: int = 200_000, sets: int = 1000, every: int = 10, sampled_sets: int = 100) -> None:
    """Build the signatures of ARTISTS with WORKS in all, and score SETS of ten works.

    The plain version gets one artist in EVERY, and its times are scaled up. It, and scoring that leaves no artist out,
    get only SAMPLED_SETS.
    """
    studio = Studio(artists)
    gallery, portfolios = studio.gallery(works), studio.sets(sets)
    sizes, tags = [len(each) for each in gallery], sum((each != NONE).sum() for each in gallery) / works
    print(f"{machine()}\nsynthetic tags: {artists:,} artists, {works:,} works, {tags:.1f} tags a work")
    print(f"works an artist: median {np.median(sizes):.0f}, most {max(sizes):,}")

    signatures, counting = timed(lambda: [count_signature(each) for each in gallery])
    matrix, assembling = timed(assemble, signatures)
    print(f"{len(matrix.vocabulary):,} compositions, {len(matrix.artists):,} entries")
    print(f"counting: {counting:.1f} s; assembling, as after any change: {assembling:.2f} s")
    queries, counting_sets = timed(lambda: [count_signature(each) for each in portfolios])
    print(f"counting a set: {1000 * counting_sets / sets:.2f} ms")
    rules, times = {"the paper's rule": PAPER_RULE, "the default rule": Rule()}, {}
    for name, rule in rules.items():
        times[name, "top 10"] = timed(top_artists, matrix, queries, rule)[1] / sets
        times[name, "every score"] = timed(score_artists, matrix, queries[:sampled_sets], rule)[1] / sampled_sets
    _, prolific = timed(count_signature, np.concatenate(gallery)[:50_000])
    print(f"counting {min(works, 50_000):,} works as one artist's: {prolific:.1f} s")
    print(f"peak memory of the process so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")

    sample = [plain.as_sets(each) for each in gallery[::every]]
    plain_queries = [plain.signature(plain.as_sets(each)) for each in portfolios[:sampled_sets]]
    paper, building = timed(plain.Artists, map(plain.signature, sample))
    building *= works / sum(map(len, sample))
    print(f"the plain version is timed on {len(sample):,} artists and {sampled_sets} sets, and scaled up")
    ours = counting + assembling
    print(f"building: {ours:.1f} s against {building:.1f} s, {building / ours:.1f}x")
    for name, rule in rules.items():
        _, seconds = timed(lambda rule: [paper.top(query, rule) for query in plain_queries], rule)
        theirs = seconds / sampled_sets * artists / len(sample)
        for job in ("top 10", "every score"):
            ours = times[name, job]
            print(f"{name}, {job}: {1000 * ours:.1f} ms a set against {1000 * theirs:.0f} ms, {theirs / ours:.0f}x")


if __name__ == "__main__":
    with threadpool_limits(1):
        typer.run(main)
