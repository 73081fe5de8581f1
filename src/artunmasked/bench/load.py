"""An open-loop load test: uploads arrive on a schedule, whether or not earlier ones have been answered."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import cycle

import numpy as np

from artunmasked.bench.report import Plot, Row, Table
from artunmasked.bench.stages import read_counters, stages
from artunmasked.bench.stand import ONE_COPY_IN, Stand, answered
from artunmasked.bench.timing import timed
from artunmasked_client import AsyncClient, BusyError, Client, ServerError

_PERCENTILES = 50, 95, 99


async def offer(call: Callable[[bytes], Awaitable[object]], files: Sequence[bytes], rate: float, seconds: float) -> Row:
    """Make calls at seeded random moments, as independent users would, and wait for them all."""
    moments = np.sort(np.random.default_rng(0).uniform(0, seconds, max(1, round(rate * seconds))))
    latencies, lateness, failures = list[float](), list[float](), Counter[str]()

    async def send(due: float, file: bytes) -> None:
        lateness.append(time.perf_counter() - due)
        try:
            await call(file)
            # From when it was due and not from when it left, or a stall here would hide the wait that it caused.
            latencies.append(time.perf_counter() - due)
        except ServerError as error:
            failures["refused" if isinstance(error, BusyError) else "failed"] += 1

    start, calls = time.perf_counter(), []
    for moment, file in zip(moments.tolist(), cycle(files)):
        await asyncio.sleep(start + moment - time.perf_counter())
        calls.append(asyncio.create_task(send(start + moment, file)))
    await asyncio.gather(*calls)
    return {
        "offered_a_second": len(moments) / seconds,
        "answered_a_second": len(latencies) / max(seconds, time.perf_counter() - start),
        **{"sent": len(moments), "refused": failures["refused"], "failed": failures["failed"]},
        **{f"p{rank}_ms": 1000 * float(np.percentile(latencies, rank)) if latencies else None for rank in _PERCENTILES},
        "sent_late_ms": 1000 * max(0, *lateness),
    }


def measure(stand: Stand) -> Iterator[Table]:
    server, files = stand.server, [file.read_bytes() for file in stand.stream(stand.effort.uploads)]
    with Client(server.address) as client:
        client.screen(stand.copies[0])
        capacity = len(files) / timed(lambda: answered(client.screen_many(files)))[0]

    async def at(rate: float) -> Row:
        async with AsyncClient(server.address, retries=0) as client:
            await client.ready()
            return await offer(client.screen, files, rate, stand.effort.seconds_a_load)

    loads, by_stage = list[Row](), list[Row]()
    for share in stand.effort.loads:
        before, load = read_counters(server.metrics_url), {"load_percent": round(100 * share)}
        loads.append({**load, **asyncio.run(at(share * capacity))})
        by_stage += [{**load, **row} for row in stages(before, read_counters(server.metrics_url))]
    yield Table(
        name="load",
        title="Latency through gRPC, against offered load",
        rows=loads,
        plot=Plot("offered_a_second", tuple(f"p{rank}_ms" for rank in _PERCENTILES)),
        notes=[
            f"Load is a share of {capacity:.3g} a second, which a closed loop reached. One upload in {ONE_COPY_IN} is "
            f"a copy. Each load lasted {stand.effort.seconds_a_load:g} s, with no retries.",
            "Percentiles are of answered calls, from the moment that each was due. With under 100 sent, p99 is little "
            "more than the slowest call. The client shares this machine; `sent late` is its worst delay.",
        ],
    )
    yield Table(
        name="stages",
        title="Mean time for a call to each stage",
        rows=by_stage,
        plot=Plot("load_percent", ("queue_ms", "compute_ms"), by=("stage",)),
        notes=["A call waits for its whole batch. The time of `decide` includes the networks that it calls."],
    )
