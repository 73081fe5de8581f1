"""Networks on ONNX Runtime."""

import os

from artunmasked.runtime.network import Network
from artunmasked.runtime.rows import row_by_row, usable_cores

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the library is imported

import onnxruntime

onnxruntime.disable_telemetry_events()

_CORES_A_ROW = 4


def load(onnx_model: bytes, precision: str) -> Network:
    """Load a graph. fp32 runs on the library's defaults: it is the reference for every other engine."""
    options = onnxruntime.SessionOptions()
    if precision == "fp32":
        return _session(onnx_model, options)
    cores = usable_cores()
    workers = max(min(cores, 2), cores // _CORES_A_ROW)
    options.intra_op_num_threads = cores - workers + 1  # each caller computes too
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return row_by_row(_session(onnx_model, options), workers)


def _session(onnx_model: bytes, options: onnxruntime.SessionOptions) -> Network:
    session = onnxruntime.InferenceSession(onnx_model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda batch: dict(zip(names, session.run(names, batch), strict=True))
