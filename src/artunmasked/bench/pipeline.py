"""Uploads a second from bytes to verdict: through gRPC, in process, on plain runtimes, and as the paper has it."""

import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from artunmasked.bench.report import Plot, Row, Table
from artunmasked.bench.stages import read_counters, stages
from artunmasked.bench.stand import ONE_COPY_IN, Stand, answered
from artunmasked.bench.timing import timed
from artunmasked.runtime.engines import PLAIN_OPENVINO, REFERENCE
from artunmasked.runtime.network import EMBEDDER
from artunmasked.screener import Screener
from artunmasked_client import Client, Result

PAPER = "the paper as written"
_TURNS = 3
_PAPER_READS_ONE_IN = 5  # it is that much slower, and its cost hardly varies


def measure(stand: Stand, *, served: bool, paper: Callable[[Path], None] | None) -> Iterator[Table]:
    """The contenders take turns on a share of the uploads, so that drift hits all alike."""
    files = stand.stream(stand.effort.uploads)
    with ExitStack() as stack:
        screeners: dict[str, Screener | Client] = {}
        if served:
            screeners["gRPC"] = stack.enter_context(Client(stand.server.address))
        screeners["in process"] = stand.screener
        for name, engine in (("plain ONNX Runtime fp32", REFERENCE), ("OpenVINO's defaults", PLAIN_OPENVINO)):
            screeners[name] = stack.enter_context(stand.open(stand.gallery, engine))
        for screener in screeners.values():
            screener.screen(stand.copies[0])
        if paper:
            paper(stand.copies[0])
        seconds, sampled = dict.fromkeys([*screeners, PAPER], 0.0), files[::_PAPER_READS_ONE_IN]
        results: dict[str, list[Result]] = {name: [] for name in screeners}
        before = read_counters(stand.server.metrics_url) if served else {}
        for turn in range(_TURNS):
            for name, screener in screeners.items():
                spent, found = timed(partial(answered, screener.screen_many(files[turn::_TURNS])))
                seconds[name] += spent
                results[name] += found
            if paper:
                seconds[PAPER] += sum(timed(partial(paper, file))[0] for file in sampled[turn::_TURNS])

    first, rates = next(iter(screeners)), {name: len(files) / seconds[name] for name in screeners}
    if paper:
        rates[PAPER] = len(sampled) / seconds[PAPER]
    rows: list[Row] = []
    for name, rate in rates.items():
        rows.append({"pipeline": name, "uploads_a_second": rate, "first_is_faster_by": rates[first] / rate})
        if found := results.get(name, []):
            rows[-1] |= {
                "tiles_an_upload": statistics.fmean(result.ai.tiles for result in found if result.ai),
                "matched": sum(bool(result.matches) for result in found),
                "same_verdicts": sum(a.verdict == b.verdict for a, b in zip(found, results[first], strict=True)),
            }
    if served:
        steps = {row["stage"]: row for row in stages(before, read_counters(stand.server.metrics_url))}
        rows[0]["embeddings_an_upload"] = steps[EMBEDDER]["images_an_upload"]
    engines = ", ".join(f"{name} on {engine}" for name, engine in stand.screener.engines.items())
    notes = [f"{len(files)} uploads, of which one in {ONE_COPY_IN} is a copy. The engines: {engines}."]
    if paper:
        notes.append(
            f"The paper's pipeline is eager fp32 PyTorch on the CPU with RANDOM weights, on {len(sampled)} of them: "
            "ViT-Tiny on every tile in three views, then DINOv3-S/16 and CLIP ViT-B/16, with no heads or search."
        )
    else:
        notes.append("The paper's pipeline was not run: it needs the `export` extra.")
    if not served:
        notes.append("gRPC was not run: it needs the `server` extra.")
    plot = Plot("pipeline", ("uploads_a_second",))
    yield Table(name="pipeline", title="From bytes to verdict", rows=rows, notes=notes, plot=plot)
