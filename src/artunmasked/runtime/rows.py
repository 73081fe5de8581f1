"""Spread a batch over the cores, a row at a time."""

import contextlib
import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from artunmasked.arrays import Tensors
from artunmasked.runtime.network import Network

_CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")  # a container's: it sees all of its host's cores, and may use only so many


def usable_cores() -> int:
    """Return how many cores this process may keep busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):  # with no limit, the quota is "max"
        quota, period = map(int, _CPU_LIMIT.read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores


def image_workers() -> int:
    """Return how many images to work on at once. The spare thread decodes while the others are in a network."""
    return usable_cores() + 1


def row_by_row(run_one: Network, workers: int) -> Network:
    """Make a network of one that takes batches of exactly one.

    One image's activations stay in a core's cache, no core waits for another between layers, and an image's
    result cannot depend on its batch-mates.
    """
    pool = ThreadPoolExecutor(workers, thread_name_prefix="network")

    def run(batch: Tensors) -> Tensors:
        size = len(next(iter(batch.values())))
        rows = [
            {name: np.ascontiguousarray(value[row : row + 1]) for name, value in batch.items()} for row in range(size)
        ]
        outputs = list(pool.map(run_one, rows))
        return {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}

    return run
