"""Networks on ONNX Runtime's CUDA provider."""

import contextlib
import sys

import artunmasked.runtime.on_onnxruntime  # noqa: F401  (switches telemetry off before the library loads)

# isort: split
import onnxruntime

from artunmasked.devices import DeviceError
from artunmasked.runtime.network import Network

_PROVIDER = "CUDAExecutionProvider"
# TF32 would round what was kept in fp32 to fp16's ten bits. A full search runs again for each size of batch.
CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}


def is_installed() -> bool:
    return _PROVIDER in onnxruntime.get_available_providers()


def load(onnx_model: bytes) -> Network:
    """Load a graph on the GPU. Left to itself, the library would carry on with the CPU after any failure."""
    with contextlib.redirect_stdout(sys.stderr):  # it prints its complaints, and stdout is for results
        onnxruntime.preload_dlls()
    try:
        session = onnxruntime.InferenceSession(onnx_model, providers=[(_PROVIDER, CUDA_OPTIONS)], enable_fallback=0)
    except Exception as error:  # the library's exceptions share no base class
        raise DeviceError(f"ONNX Runtime cannot load a network on the GPU: {error}") from error
    if _PROVIDER not in session.get_providers():
        raise DeviceError("ONNX Runtime cannot use the GPU: it needs CUDA 13 and cuDNN 9 on the library path")
    names = [output.name for output in session.get_outputs()]
    return lambda batch: dict(zip(names, session.run(names, batch), strict=True))
