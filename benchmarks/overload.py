"""One server's peak, and then random arrivals at 70% of it and at three times it, with no retries."""

import asyncio
import itertools
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import typer

from artunmasked.default_bundle import find_bundle
from artunmasked_client import AsyncClient, ServerError
from replica import Replica
from setting import files_below, indexed, machine

PEAK_WINDOW = 48
IDLE_CALLS = 24


@dataclass(frozen=True)
class Call:
    start: float
    end: float
    outcome: str


async def call(client: AsyncClient, image: bytes) -> Call:
    start, outcome = time.monotonic(), "ok"
    try:
        await client.screen(image)
    except ServerError as error:
        outcome = error.code
    return Call(start, time.monotonic(), outcome)


async def arrivals(client: AsyncClient, images: Iterator[bytes], rate: float, seconds: float) -> list[Call]:
    """Send as a Poisson process does, whatever comes back."""
    chance, due, calls = random.Random(0), time.monotonic(), []
    end = due + seconds
    while (due := due + chance.expovariate(rate)) < end:
        await asyncio.sleep(due - time.monotonic())
        calls.append(asyncio.create_task(call(client, next(images))))
    return await asyncio.gather(*calls)


async def saturate(client: AsyncClient, images: Iterator[bytes], seconds: float) -> list[Call]:
    calls, end = [], time.monotonic() + seconds

    async def one_at_a_time() -> None:
        while time.monotonic() < end:
            calls.append(await call(client, next(images)))

    await asyncio.gather(*(one_at_a_time() for _ in range(PEAK_WINDOW)))
    return calls


def throughput(calls: list[Call], since: float = 0) -> float:
    """Return the slope of the verdicts given while calls were still being sent. Batches make a plain count jumpy."""
    last = max(each.start for each in calls)
    ends = np.sort([each.end for each in calls if each.outcome == "ok" and since <= each.end <= last])
    return 1 / np.polyfit(np.arange(len(ends)), ends - ends[0], 1)[0]


def latencies(calls: list[Call], outcome: str) -> str:
    taken = [1000 * (each.end - each.start) for each in calls if each.outcome == outcome]
    median, tail = np.percentile(taken, [50, 99])
    return f"{len(taken)} {outcome}: median {median:.0f} ms, p99 {tail:.0f} ms"


@contextmanager
def phase(name: str, replica: Replica) -> Iterator[list[Call]]:
    """Report the calls that are put in the list, and how much of the machine other programs took meanwhile."""

    def clocks() -> np.ndarray:
        everyone = psutil.cpu_times()
        busy = sum(everyone) - everyone.idle - everyone.iowait
        return np.array([replica.cpu_seconds(), time.process_time(), busy, sum(everyone)])

    calls: list[Call] = []
    before = clocks()
    yield calls
    server, client, busy, whole = clocks() - before
    outcomes, verdicts = sorted({each.outcome for each in calls}), sum(each.outcome == "ok" for each in calls)
    print(f"{name}: {'; '.join(latencies(calls, outcome) for outcome in outcomes)}")
    print(f"  {1000 * server / verdicts:.0f} ms of the server's CPU a verdict, and {1000 * client / verdicts:.0f} ours")
    print(f"  other programs took {(busy - server - client) / whole:.0%} of the machine")


async def measure(replica: Replica, images: Iterator[bytes], seconds: float) -> None:
    async with AsyncClient(replica.address, retries=0) as client:
        with phase("idle", replica) as calls:
            calls += [await call(client, next(images)) for _ in range(IDLE_CALLS)]
        with phase("peak", replica) as calls:
            calls += await saturate(client, images, seconds / 2)
        peak = throughput(calls)
        print(f"  {peak:.2f} a second; PSS {replica.megabytes()} MB")
        with phase("at 70%", replica) as calls:
            calls += await arrivals(client, images, 0.7 * peak, seconds)
        with phase("at 300%", replica) as calls:
            sending, memory = asyncio.create_task(arrivals(client, images, 3 * peak, seconds)), []
            while not (await asyncio.wait([sending], timeout=seconds / 5))[0]:
                memory.append(await asyncio.to_thread(replica.megabytes))
            calls += sending.result()
        useful = throughput(calls, since=min((each.start for each in calls if each.outcome == "busy"), default=0))
        print(f"  once it refuses, {useful:.2f} a second, {useful / peak:.0%} of the peak; PSS {memory} MB")


def main(works: Path, uploads: Path, bundle: Path | None = None, seconds: float = 50) -> None:
    """Index WORKS, and send UPLOADS round and round, for so many seconds at each rate."""
    models, images = find_bundle(bundle), [file.read_bytes() for file in files_below(uploads)]
    random.Random(0).shuffle(images)
    print(machine())
    with (
        indexed(models, files_below(works)) as gallery,
        Replica("--gallery", gallery, "--bundle", models.folder) as replica,
    ):
        asyncio.run(measure(replica, itertools.cycle(images), seconds))


if __name__ == "__main__":
    typer.run(main)
