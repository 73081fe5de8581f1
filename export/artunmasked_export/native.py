"""Write a bundle's networks as a model repository for Triton's `tensorrt` or `onnxruntime` backend."""

from functools import partial
from pathlib import Path

import msgspec
from google.protobuf import text_format
from rich.console import Console
from tritonclient.grpc.model_config_pb2 import ModelConfig, ModelInstanceGroup

from artunmasked.arrays import Tensors
from artunmasked.bundle import Bundle, NetworkSpec
from artunmasked.devices import Device, DeviceError, check_device
from artunmasked.runtime import on_onnxruntime, on_onnxruntime_cuda
from artunmasked.runtime.gathering import GPU_BATCH
from artunmasked.runtime.gpu_engines import PRECISIONS, Gate, graph_of
from artunmasked.runtime.network import Network
from artunmasked.serving.batches import join, rows_in, split
from artunmasked.serving.native import RECORD, Backend, NativeNetworks, name_graphs
from artunmasked.serving.repository import CONFIG, packaged_configs
from artunmasked_export.staging import staged

MODEL_FILES = {"onnxruntime": "model.onnx", "tensorrt": "model.plan"}
# An engine is tuned for a quiet server and for a busy one. Both start at 1, so either can take a small batch.
BATCH_PROFILES = [(1, 4), (1, GPU_BATCH)]
_console = Console(stderr=True)


def write_native(folder: Path, bundle: Bundle, backend: Backend, device: Device) -> None:
    """Write the repository to a new or empty folder. Each network gets the lowest precision that passes the gate."""
    if backend == "tensorrt" and device != "cuda":
        raise DeviceError("TensorRT builds its engines on the GPU that will run them: add --device cuda")
    check_device(device)
    with staged(folder, "repository") as staging:
        gate, precisions = Gate(bundle), {}
        for name in bundle.manifest.networks:
            (staging / name / "1").mkdir(parents=True)
            make = partial(_make, staging / name / "1" / MODEL_FILES[backend], bundle, name, backend, device)
            precisions[name] = gate.first_to_pass(name, PRECISIONS if device == "cuda" else ["fp32"], make)
            _console.print(f"{name} passes the parity gate in {precisions[name]}", highlight=False)
            config = native_config(bundle, name, backend, device)
            (staging / name / CONFIG).write_text(text_format.MessageToString(config))
        record = NativeNetworks(backend=backend, device=device, graphs=name_graphs(bundle), precisions=precisions)
        (staging / RECORD).write_bytes(msgspec.json.format(msgspec.json.encode(record)))


def native_config(bundle: Bundle, name: str, backend: Backend, device: Device) -> ModelConfig:
    """Return the configuration of a network's Python model, with another backend behind the same tensors."""
    config = packaged_configs(bundle.manifest, device)[name]
    config.backend = backend
    if device == "cuda":
        (instances,) = config.instance_group
        instances.kind = ModelInstanceGroup.KIND_GPU
        instances.gpus.append(0)  # the one that the gate ran on, and that holds the gallery
        if backend == "tensorrt":
            instances.profile.extend(map(str, range(len(BATCH_PROFILES))))
        else:
            accelerators = config.optimization.execution_accelerators.gpu_execution_accelerator
            accelerators.add(name="cuda", parameters=on_onnxruntime_cuda.CUDA_OPTIONS)
    return config


def _make(path: Path, bundle: Bundle, name: str, backend: Backend, device: Device, precision: str) -> Network:
    """Write a model's file, and load what was written."""
    graph, spec = graph_of(bundle, name, precision), bundle.manifest.networks[name]
    if backend == "onnxruntime":
        path.write_bytes(graph)
        return on_onnxruntime_cuda.load(graph) if device == "cuda" else on_onnxruntime.load(graph, "fp32")
    from artunmasked_export.runtimes import on_tensorrt

    path.write_bytes(plan := on_tensorrt.build(graph, spec, BATCH_PROFILES))
    return _on_every_profile(plan, spec)


def _on_every_profile(plan: bytes, spec: NetworkSpec) -> Network:
    """Each profile has kernels of its own, so each gets a share of the gate's rows."""
    from artunmasked_export.runtimes import on_tensorrt

    profiles = [on_tensorrt.load(plan, spec, index) for index in range(len(BATCH_PROFILES))]
    share = min(most for _, most in BATCH_PROFILES)

    def run(batch: Tensors) -> Tensors:
        parts = split(batch, [share] * -(-rows_in(batch) // share))
        return join([profiles[index % len(profiles)](part) for index, part in enumerate(parts)])

    return run
