"""The least time that each network could take here: its arithmetic, over the rate at which matrices multiply."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from artunmasked.bench.models import Subject, own_subjects
from artunmasked.bench.report import Plot, Row, Table
from artunmasked.bench.stand import Stand
from artunmasked.bench.timing import BenchError, median_seconds, timed
from artunmasked.runtime import on_openvino
from artunmasked.runtime.engines import FULL_PRECISION, load_network
from artunmasked.runtime.rows import row_by_row, usable_cores

_SIDE = 1024
_PRODUCTS_A_CORE = 4


def multiply_adds(graph: bytes) -> int:
    """Count the multiply-adds of a graph's matrix products and convolutions, for one image."""
    model = on_openvino.read(graph)
    total = 0
    for node in model.get_ops():
        kind = node.get_type_name()
        if kind not in ("MatMul", "Convolution", "GroupConvolution"):
            continue
        left, right, output = (list(port.get_shape()) for port in (node.input(0), node.input(1), node.output(0)))
        if kind == "MatMul":
            each = left[-2 if node.get_attributes()["transpose_a"] and len(left) > 1 else -1]
        else:
            each = math.prod(right) // output[1]  # the weights of one output channel
        total += each * math.prod(output)
    return total


def matrix_rates(repeats: int) -> dict[str, float]:
    """Return the best multiply-adds a second that two libraries reach in fp32, with a large product on every core."""
    random, cores = np.random.default_rng(0), usable_cores()
    right = random.standard_normal((_SIDE, _SIDE), np.float32)
    batch = {"left": random.standard_normal((_PRODUCTS_A_CORE * cores, _SIDE, _SIDE), np.float32)}
    libraries = {
        "numpy": row_by_row(lambda row: {"product": row["left"][0] @ right}, cores),
        "OpenVINO": on_openvino.load_product(right),
    }
    work = len(batch["left"]) * _SIDE**3
    with threadpool_limits(1, "blas"):
        return {
            name: work / min(timed(partial(multiply, batch))[0] for _ in range(2 + repeats))
            for name, multiply in libraries.items()
        }


def measure(stand: Stand, yardsticks: Sequence[Subject]) -> Iterator[Table]:
    if stand.device != "cpu":
        raise BenchError("the floor is worked out for a CPU only")
    rates, size = matrix_rates(stand.effort.repeats), 2 * usable_cores()
    rows: list[Row] = []
    for subject in (*yardsticks, *own_subjects(stand.bundle)):
        work = multiply_adds(subject.bundle.read(subject.bundle.manifest.networks[subject.network].files["fp32"]))
        network = load_network(subject.bundle, subject.network, FULL_PRECISION)
        floor = work / max(rates.values())
        ours = median_seconds(partial(network, subject.batch(size)), stand.effort.repeats) / size
        rows.append(
            {
                **{"model": subject.label, "weights": subject.weights, "GMAC": work / 1e9},
                **{"floor_ms": 1000 * floor, "measured_ms": 1000 * ours, "share_percent": 100 * floor / ours},
            }
        )
    found = ", ".join(f"{name} {rate / 1e9:.1f}" for name, rate in rates.items())
    yield Table(
        name="floor",
        title="The floor for one image, in fp32 on all cores",
        rows=rows,
        plot=Plot("model", ("floor_ms", "measured_ms")),
        notes=[
            f"GMAC a second on {_SIDE} x {_SIDE} matrices: {found}. The floor takes the higher.",
            f"It counts matrix products and convolutions alone. The networks ran on {FULL_PRECISION}.",
        ],
    )
