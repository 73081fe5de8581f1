"""An engine is a runtime at a precision, such as `openvino-bf16`."""

from collections.abc import Mapping

from artunmasked.bundle import Bundle, BundleError
from artunmasked.runtime.gpu_engines import GPU_ENGINES, load_on_gpu
from artunmasked.runtime.network import Network, Networks

REFERENCE = "onnxruntime-fp32"
FULL_PRECISION = "openvino-fp32"
REDUCED = ("openvino-bf16", "openvino-fp16", "onnxruntime-int8")
PLAIN_OPENVINO = "openvino-defaults"  # for comparison: the library picks the precision, and no gate checks it
ENGINES = (REFERENCE, FULL_PRECISION, *REDUCED)  # those of the CPU

Engines = Mapping[str, str]  # each network's engine, by the network's name


def can_run(bundle: Bundle, name: str, engine: str) -> bool:
    """Return whether the bundle and this CPU have what the engine needs to run a network."""
    runtime, precision = engine.split("-")
    if runtime == "onnxruntime":
        return precision in bundle.manifest.networks[name].files
    from artunmasked.runtime import on_openvino

    return engine == PLAIN_OPENVINO or on_openvino.has_arithmetic(precision)


def load_network(bundle: Bundle, name: str, engine: str) -> Network:
    """Load one network, importing only the runtime that it needs."""
    if engine in GPU_ENGINES:
        return load_on_gpu(bundle, name, engine)
    if not can_run(bundle, name, engine):
        raise BundleError(f"{name} cannot run as {engine} with this bundle on this CPU: use the engine `auto`")
    runtime, precision = engine.split("-")
    files = bundle.manifest.networks[name].files
    graph = bundle.read(files.get(precision, files["fp32"]))
    if runtime == "onnxruntime":
        from artunmasked.runtime import on_onnxruntime

        return on_onnxruntime.load(graph, precision)
    from artunmasked.runtime import on_openvino

    return on_openvino.load_plainly(graph) if engine == PLAIN_OPENVINO else on_openvino.load(graph, precision)


def load_networks(bundle: Bundle, engines: Engines | str) -> Networks:
    """Load all of a bundle's networks, each on its own engine or all on the same."""
    if isinstance(engines, str):
        engines = dict.fromkeys(bundle.manifest.networks, engines)
    return {name: load_network(bundle, name, engines[name]) for name in bundle.manifest.networks}
