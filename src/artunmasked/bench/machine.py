"""The hardware and the versions that figures belong to."""

import os
import platform
from datetime import datetime, timezone
from importlib.metadata import distributions

import psutil

from artunmasked.bench.report import Row
from artunmasked.devices import Device
from artunmasked.runtime.rows import usable_cores

_LIBRARIES = (
    *("artunmasked", "openvino", "onnxruntime", "onnxruntime-gpu", "torch", "nvidia-pytriton", "tritonclient"),
    *("grpcio", "numpy", "faiss-cpu", "opencv-python-headless", "pillow", "pillow-heif", "pyvips"),
)
_LOOK_SECONDS = 0.5


def processor() -> str:
    from artunmasked.runtime.on_openvino import describe_cpu  # a GPU machine may lack it

    return f"{usable_cores()} cores of {describe_cpu()}"


def versions() -> dict[str, str]:
    found = {name: each.version for name in _LIBRARIES for each in distributions(name=name)}
    return {"python": platform.python_version(), **found}


def hardware(device: Device) -> Row:
    """Describe this machine. Call it before any work begins, since it also says how busy others keep it."""
    found: Row = {
        "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "processor": processor(),
        "memory_GB": psutil.virtual_memory().total / 1e9,
        "busy_before_percent": psutil.cpu_percent(_LOOK_SECONDS),
        "device": device,
    }
    if device == "cuda":
        import cupy

        found["gpu"] = os.fsdecode(cupy.cuda.runtime.getDeviceProperties(0)["name"])
    return found
