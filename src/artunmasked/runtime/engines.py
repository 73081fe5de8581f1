"""An engine is a runtime at a precision, such as `openvino-bf16`."""

from artunmasked.bundle import Bundle, BundleError
from artunmasked.runtime.network import NETWORKS, Network, Networks

REFERENCE = "onnxruntime-fp32"
FULL_PRECISION = "openvino-fp32"
REDUCED = ("openvino-bf16", "openvino-fp16", "onnxruntime-int8")
ENGINES = (REFERENCE, FULL_PRECISION, *REDUCED)


def can_run(bundle: Bundle, name: str, engine: str) -> bool:
    """Return whether the bundle and this CPU have what the engine needs to run a network."""
    runtime, precision = engine.split("-")
    if runtime == "onnxruntime":
        return precision in bundle.manifest.networks[name].files
    from artunmasked.runtime import on_openvino

    return on_openvino.has_arithmetic(precision)


def load_network(bundle: Bundle, name: str, engine: str) -> Network:
    """Load one network, importing only the runtime that it needs.

    `engine` is one engine, or one for each of `NETWORKS` with commas between, as `choose_engine` returns it.
    """
    if "," in engine:
        engine = engine.split(",")[NETWORKS.index(name)]
    if not can_run(bundle, name, engine):
        raise BundleError(f"{name} cannot run as {engine} with this bundle on this CPU: use the engine `auto`")
    runtime, precision = engine.split("-")
    files = bundle.manifest.networks[name].files
    graph = bundle.read(files.get(precision, files["fp32"]))
    if runtime == "onnxruntime":
        from artunmasked.runtime import on_onnxruntime

        return on_onnxruntime.load(graph, precision)
    from artunmasked.runtime import on_openvino

    return on_openvino.load(graph, precision)


def load_networks(bundle: Bundle, engine: str) -> Networks:
    """Load all of a bundle's networks."""
    return {name: load_network(bundle, name, engine) for name in NETWORKS}
