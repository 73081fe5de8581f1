"""The engines that run on a GPU, and the checks that each network passes there before it is used."""

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from artunmasked.bundle import Bundle, BundleError
from artunmasked.devices import DeviceError
from artunmasked.runtime.gathering import gathered
from artunmasked.runtime.network import AGGREGATOR, Network
from artunmasked.runtime.parity import PROBES, Parity, Probes

# Each runtime's package, and the module that has its `is_installed` and `load`. `auto` takes the first installed.
RUNTIMES = {
    "onnxruntime-cuda": ("onnxruntime", "artunmasked.runtime.on_onnxruntime_cuda"),
    "torch-cuda": ("torch", "artunmasked_export.runtimes.on_torch"),  # a plug-in: only that package imports torch
}
PRECISIONS = ("fp16", "fp32")
GPU_ENGINES = tuple(f"{runtime}-{precision}" for runtime in RUNTIMES for precision in PRECISIONS)
_RANDOM_ROWS = 8


def is_installed(runtime: str) -> bool:
    """Return whether a runtime is here in a build for CUDA."""
    package, module = RUNTIMES[runtime]
    return find_spec(package) is not None and bool(import_module(module).is_installed())


def graph_of(bundle: Bundle, name: str, precision: str) -> bytes:
    """Return a network's ONNX graph for a GPU."""
    from artunmasked.runtime.half_precision import in_precision

    return in_precision(bundle.read(bundle.manifest.networks[name].files["fp32"]), precision)


def load_on_gpu(bundle: Bundle, name: str, engine: str) -> Network:
    """Load one network on one of `GPU_ENGINES`."""
    runtime, _, precision = engine.rpartition("-")
    if not is_installed(runtime):
        raise DeviceError(f"{engine} needs a CUDA build of {RUNTIMES[runtime][0]}, and none is installed")
    return gathered(import_module(RUNTIMES[runtime][1]).load(graph_of(bundle, name, precision)))


def choose_gpu_engines(bundle: Bundle, requested: str) -> dict[str, str]:
    """Return each network's engine. `auto` takes fp16 where it passes the gate on this GPU, and otherwise fp32."""
    precisions: Sequence[str] = PRECISIONS
    if requested in GPU_ENGINES:
        runtime, _, precision = requested.rpartition("-")
        precisions = [precision]
    elif requested != "auto":
        raise DeviceError(f"the device cuda has no engine {requested!r}: choose auto, {', '.join(GPU_ENGINES)}")
    elif not (runtime := next(filter(is_installed, RUNTIMES), "")):
        raise DeviceError(
            "nothing here can run the networks on a GPU. Install the `gpu` extra where the `cpu` extra is not, "
            "since their builds of ONNX Runtime overwrite each other; or install PyTorch for CUDA"
        )
    gate = Gate(bundle)

    def choose(name: str) -> str:
        return gate.first_to_pass(name, precisions, lambda each: load_on_gpu(bundle, name, f"{runtime}-{each}"))

    return {name: f"{runtime}-{choose(name)}" for name in bundle.manifest.networks}


class Gate:
    """The parity gate, for any of a bundle's networks."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._probes = Probes.from_bytes(bundle.read(PROBES))
        self._aggregator = self._reference(AGGREGATOR)

    def first_to_pass(self, name: str, precisions: Sequence[str], load: Callable[[str], Network]) -> str:
        """Load a network at each precision in turn, until one passes. One that has no probe images stays in fp32."""
        causes = []
        for precision in precisions if name in self._probes.arrays else ["fp32"]:
            if (parity := self.parity(name, load(precision))).passed:
                return precision
            causes.append(f"{precision} has {parity}")
        raise BundleError(f"{name} is refused on this device: {'; '.join(causes)}. Use another engine")

    def parity(self, name: str, network: Network) -> Parity:
        """Compare a network with fp32 on the CPU: on its probe images, or having none, on seeded random inputs."""
        manifest = self._bundle.manifest
        if name in self._probes.arrays:
            outputs = network(self._probes.inputs(name))
            return self._probes.compare(outputs, self._aggregator, manifest.geometry.max_tiles)
        random = np.random.default_rng(0)
        batch = {
            tensor: random.integers(2, size=(_RANDOM_ROWS, *spec.shape)).astype(spec.dtype)
            for tensor, spec in manifest.networks[name].inputs.items()
        }
        ours, theirs = (
            np.concatenate([outputs[tensor].ravel() for tensor in sorted(outputs)])
            for outputs in (network(batch), self._reference(name)(batch))
        )
        cosine = ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs))
        return Parity(float(cosine), float(np.abs(ours - theirs).mean()))

    def _reference(self, name: str) -> Network:
        from artunmasked.runtime import on_onnxruntime

        return on_onnxruntime.load(graph_of(self._bundle, name, "fp32"), "fp32")
