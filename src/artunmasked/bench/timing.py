"""Clocks."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import TypeVar

from artunmasked_client import ArtUnmaskedError

Found = TypeVar("Found")

_LONG_SECONDS = 3


class BenchError(ArtUnmaskedError):
    """Something could not be measured."""

    code = "bench"


def timed(call: Callable[[], Found]) -> tuple[float, Found]:
    start = time.perf_counter()
    found = call()
    return time.perf_counter() - start, found


def median_seconds(call: Callable[[], object], repeats: int) -> float:
    """Time a call after one that warms it up. A long one is timed once."""
    if (first := timed(call)[0]) > _LONG_SECONDS:
        return first
    return statistics.median(timed(call)[0] for _ in range(repeats))


def apart(call: Callable[[], Found]) -> Found:
    """Make a call in a new process, which has no freed memory to hide anything in."""
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            return fresh.submit(call).result()
    except BrokenExecutor as error:
        raise BenchError("the measuring process died, most likely for want of memory") from error
