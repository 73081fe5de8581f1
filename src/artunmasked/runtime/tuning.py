"""Choose each network's engine by measurement, once for each bundle and kind of machine."""

import contextlib
import time
from dataclasses import dataclass
from importlib.metadata import distributions

import msgspec
import numpy as np

from artunmasked.bundle import Bundle, BundleError, short_hash
from artunmasked.cache import cache_folder
from artunmasked.devices import Device, DeviceError, check_device
from artunmasked.runtime.engines import (
    ENGINES,
    FULL_PRECISION,
    PLAIN_OPENVINO,
    REDUCED,
    REFERENCE,
    Engines,
    can_run,
    load_network,
)
from artunmasked.runtime.gpu_engines import GPU_ENGINES, choose_gpu_engines
from artunmasked.runtime.network import AGGREGATOR, CLIP, EMBEDDER, TILE_ENCODER
from artunmasked.runtime.parity import PROBES, Parity, Probes
from artunmasked.runtime.rows import usable_cores

# Lost precision has to buy more than the noise of a short measurement.
_WORTHWHILE_SPEED_UP = 1.2
_TIMED_RUNS = 2
_AUTOMATIC = {
    EMBEDDER: [FULL_PRECISION, *REDUCED],
    TILE_ENCODER: [FULL_PRECISION, *REDUCED],
    CLIP: [FULL_PRECISION, "openvino-bf16", "openvino-fp16"],
}


@dataclass(frozen=True)
class Trial:
    """One network on one engine, on this machine."""

    engine: str
    images_a_second: float
    parity: Parity


def choose_engines(bundle: Bundle, requested: str = "auto", device: Device = "cpu") -> Engines:
    """Return each network's engine: the fastest that passes the parity gate here, or the one requested."""
    check_device(device)
    if device == "cuda":
        return choose_gpu_engines(bundle, requested)
    if requested in GPU_ENGINES:
        raise DeviceError(f"{requested} runs on a GPU: ask for the device cuda too")
    if requested in (REFERENCE, FULL_PRECISION, PLAIN_OPENVINO):
        return dict.fromkeys(bundle.manifest.networks, requested)
    if requested not in ("auto", *REDUCED):
        raise BundleError(f"there is no engine {requested!r}: choose auto, {', '.join(ENGINES)}")
    record = cache_folder() / "engines" / f"{short_hash([bundle.manifest.sha256, requested, _machine()])}.json"
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        remembered = msgspec.json.decode(record.read_bytes(), type=dict[str, str])
        if set(remembered) == set(bundle.manifest.networks) and set(remembered.values()) <= set(ENGINES):
            return remembered
    choice = {
        # CLIP has no int8 graph, so an engine that is named is for the other two.
        name: best(
            name, trials(bundle, name, engines if requested == "auto" or name == CLIP else [requested]), requested
        )
        for name, engines in _AUTOMATIC.items()
        if name in bundle.manifest.networks
    }
    choice[AGGREGATOR] = FULL_PRECISION  # it costs next to nothing
    with contextlib.suppress(OSError):  # without a writable cache, each start measures again
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_bytes(msgspec.json.encode(choice))
    return choice


def trials(bundle: Bundle, name: str, engines: list[str]) -> list[Trial]:
    """Check and time a network on each of the engines that can run it here."""
    probes = Probes.from_bytes(bundle.read(PROBES))
    aggregator = load_network(bundle, AGGREGATOR, FULL_PRECISION)
    batch = probes.inputs(name)
    timed = {"pixels": np.resize(batch["pixels"], (2 * usable_cores(), *batch["pixels"].shape[1:]))}
    results = []
    for engine in engines:
        if not can_run(bundle, name, engine):
            continue
        network = load_network(bundle, name, engine)
        parity = probes.compare(network(batch), aggregator, bundle.manifest.geometry.max_tiles)
        seconds = []
        for _ in range(_TIMED_RUNS):
            start = time.perf_counter()
            network(timed)
            seconds.append(time.perf_counter() - start)
        results.append(Trial(engine, len(timed["pixels"]) / min(seconds), parity))
    return results


def best(name: str, tried: list[Trial], requested: str = "auto") -> str:
    """Return the fastest engine that passed, or say why there is none."""
    passed = [trial for trial in tried if trial.parity.passed]
    if not passed:
        causes = [f"{trial.engine} has {trial.parity}" for trial in tried]
        cause = "; ".join(causes) or f"this CPU or this bundle has no {requested}"
        raise BundleError(f"{name} is refused: {cause}. Use another engine, such as {REFERENCE}")

    def merit(trial: Trial) -> float:
        return trial.images_a_second / (_WORTHWHILE_SPEED_UP if trial.engine in REDUCED else 1)

    return max(passed, key=merit).engine


def _machine() -> list[object]:
    """What a choice depends on. A cache folder may be shared by machines with different instruction sets."""
    from artunmasked.runtime import on_openvino

    runtimes = [each for name in ("openvino", "onnxruntime", "onnxruntime-gpu") for each in distributions(name=name)]
    return [on_openvino.describe_cpu(), usable_cores(), *(each.version for each in runtimes)]
