"""Networks on OpenVINO."""

import sys
import threading

from artunmasked.arrays import Floats, Tensors
from artunmasked.runtime.network import Network
from artunmasked.runtime.rows import row_by_row

# OpenVINO reports usage as it is imported, unless its telemetry package is missing. It has no other switch
# short of a file in the user's home.
if "openvino_telemetry" in sys.modules:
    import openvino
else:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        del sys.modules["openvino_telemetry"]

_TYPES = {"fp32": "f32", "bf16": "bf16", "fp16": "f16"}
_core = openvino.Core()
# The first tensor to be read as an array fills a table under a C++ lock, and lets go of the GIL meanwhile. A second
# thread would then wait for that lock with the GIL held, for ever. So the first is read here.
_ = openvino.Tensor(openvino.Type.u8, [1]).data


def describe_cpu() -> str:
    """Return the CPU's name and the kinds of arithmetic that it has."""
    name, capabilities = (_core.get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"))
    return f"{name.strip()} ({', '.join(capabilities)})"


def has_arithmetic(precision: str) -> bool:
    """Return whether this CPU computes in a precision. Asked for one that it lacks, OpenVINO quietly uses fp32."""
    return precision.upper() in _core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def read(onnx_model: bytes) -> openvino.Model:
    """Return a graph, for batches of one."""
    model = _core.read_model(onnx_model)
    model.reshape({port: [1, *list(port.partial_shape)[1:]] for port in model.inputs})
    return model


def load(onnx_model: bytes, precision: str) -> Network:
    """Compile a graph to compute in the given precision."""
    return _compiled(read(onnx_model), precision)


def load_plainly(onnx_model: bytes) -> Network:
    """Compile a graph as it is, on the library's defaults."""
    return _calling(_core.compile_model(_core.read_model(onnx_model), "CPU"))


def load_product(right: Floats) -> Network:
    """Compile a graph that only multiplies each square matrix in `left` by another, in fp32."""
    left = openvino.opset13.parameter([1, *right.shape], right.dtype, name="left")
    product = openvino.opset13.matmul(left, right, False, False)
    product.output(0).set_names({"product"})
    return _compiled(openvino.Model([product], [left]), "fp32")


def _compiled(model: openvino.Model, precision: str) -> Network:
    settings = {
        # Always stated: the default is bf16 or fp16 wherever the CPU has them, checked or not.
        "INFERENCE_PRECISION_HINT": _TYPES[precision],
        "PERFORMANCE_HINT": "THROUGHPUT",
        "ENABLE_CPU_PINNING": False,  # several networks share the cores
    }
    compiled = _core.compile_model(model, "CPU", settings)
    return row_by_row(_calling(compiled), compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"))


def _calling(compiled: openvino.CompiledModel) -> Network:
    names = [port.any_name for port in compiled.outputs]
    local = threading.local()

    def run(batch: Tensors) -> Tensors:
        if not hasattr(local, "request"):
            local.request = compiled.create_infer_request()
        return dict(zip(names, local.request.infer(batch).to_tuple(), strict=True))

    return run
