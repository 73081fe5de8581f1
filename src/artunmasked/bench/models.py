"""Each network on each engine and at each batch size."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np
import psutil

from artunmasked.arrays import Tensors
from artunmasked.bench.report import Plot, Row, Table
from artunmasked.bench.stand import Stand
from artunmasked.bench.timing import apart, median_seconds
from artunmasked.bundle import Bundle
from artunmasked.runtime.engines import ENGINES, can_run, load_network
from artunmasked.runtime.gpu_engines import GPU_ENGINES, is_installed
from artunmasked.runtime.network import AGGREGATOR, Network

EAGER = "torch-eager-fp32"


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A network to time. A yardstick has random weights, and `eager` loads it as PyTorch would run it unaided."""

    label: str
    bundle: Bundle
    network: str
    eager: Callable[[], Network] | None = None

    @property
    def weights(self) -> str:
        return "RANDOM" if self.eager else "the bundle's"

    def batch(self, size: int) -> Tensors:
        shape = self.bundle.manifest.networks[self.network].inputs["pixels"].shape
        return {"pixels": np.random.default_rng(0).integers(256, size=(size, *shape), dtype=np.uint8)}


def own_subjects(bundle: Bundle) -> list[Subject]:
    """Return a bundle's networks that read pixels."""
    names = [name for name in bundle.manifest.networks if name != AGGREGATOR]
    return [Subject(label=f"{bundle.manifest.preset} {name}", bundle=bundle, network=name) for name in names]


def measure(stand: Stand, yardsticks: Sequence[Subject]) -> Iterator[Table]:
    """The first of the `yardsticks` is the one that the others are compared with."""
    rows: list[Row] = []
    for subject in (*yardsticks, *own_subjects(stand.bundle)):
        for engine in _engines(stand, subject):
            rows += apart(partial(_time, subject, engine, stand.effort.batches, stand.effort.repeats))
    yield Table(
        name="models",
        title="Networks, by engine and batch",
        rows=rows,
        plot=Plot("batch", ("images_a_second",), by=("model", "engine")),
        notes=[
            "Latency is the median for a whole batch. Memory is what loading and running add to a new process, and "
            "does not count a GPU's.",
            "RANDOM weights cost the same as trained ones, but say nothing of accuracy, nor of whether a precision "
            "would pass the parity gate. An engine that this machine or a graph lacks is left out.",
        ],
    )
    rates = {(row["model"], row["engine"], row["batch"]): row["images_a_second"] for row in rows}
    ratios: list[Row] = [
        {"model": model, "engine": engine, "batch": batch, "times_as_fast": float(rate or 0) / float(base)}
        for (model, engine, batch), rate in rates.items()
        if model in [subject.label for subject in yardsticks[1:]]
        and (base := rates.get((yardsticks[0].label, engine, batch)))
    ]
    if ratios:
        yield Table(
            name="tiny-against-base",
            title=f"Against {yardsticks[0].label}, on the same engine and batch",
            rows=ratios,
            notes=["The weights are RANDOM. The paper found Tiny 4.2 times as fast as Base."],
        )


def _engines(stand: Stand, subject: Subject) -> list[str]:
    if stand.device == "cuda":
        return [engine for engine in GPU_ENGINES if is_installed(engine.rpartition("-")[0])]
    able = [engine for engine in ENGINES if can_run(subject.bundle, subject.network, engine)]
    return [EAGER, *able] if subject.eager else able


def _time(subject: Subject, engine: str, batches: Sequence[int], repeats: int) -> list[Row]:
    if engine in ENGINES:  # first, so that no engine is charged for its library
        import_module(f"artunmasked.runtime.on_{engine.partition('-')[0]}")
    process, rows = psutil.Process(), list[Row]()
    idle = process.memory_info().rss
    if subject.eager and engine == EAGER:
        network = subject.eager()
    else:
        network = load_network(subject.bundle, subject.network, engine)
    for size in batches:
        seconds = median_seconds(partial(network, subject.batch(size)), repeats)
        rows.append(
            {
                **{"model": subject.label, "weights": subject.weights, "engine": engine, "batch": size},
                "images_a_second": size / seconds,
                "latency_ms": 1000 * seconds,
                "memory_MB": (process.memory_info().rss - idle) / 1e6,
            }
        )
    return rows
