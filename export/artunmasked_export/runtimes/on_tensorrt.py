"""Build TensorRT engines, and run them for the parity gate. Written for TensorRT 10.13, which the GPU image holds.

The networks are strongly typed: each layer computes in the type that the graph gives it, so what the graph keeps in
fp32 stays there. That is also the only mode of TensorRT 11.
"""

import contextlib
from pathlib import Path

import cupy
import tensorrt
from filelock import FileLock

from artunmasked.arrays import Tensors
from artunmasked.bundle import BundleError, NetworkSpec, short_hash
from artunmasked.cache import cache_folder
from artunmasked.runtime.network import Network
from artunmasked.serving.batches import rows_in
from artunmasked_export.runtimes.tensorrt_graphs import with_pixels_cast_first

_logger = tensorrt.Logger(tensorrt.Logger.WARNING)


def describe() -> str:
    """Name what an engine is tied to."""
    gpu = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    return f"TensorRT {tensorrt.__version__} on {gpu}"


def build(onnx_model: bytes, spec: NetworkSpec, batches: list[tuple[int, int]]) -> bytes:
    """Return a serialised engine with a profile for each range of batch sizes, tuned for the largest in it."""
    builder = tensorrt.Builder(_logger)
    network = builder.create_network(1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = tensorrt.OnnxParser(network, _logger)
    if not parser.parse(with_pixels_cast_first(onnx_model)):
        causes = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise BundleError(f"TensorRT cannot read a network: {causes}")
    config = builder.create_builder_config()
    config.clear_flag(tensorrt.BuilderFlag.TF32)  # it would round the fp32 layers to fp16's ten bits
    for least, most in batches:
        profile = builder.create_optimization_profile()
        for name, tensor in spec.inputs.items():
            profile.set_shape(name, (least, *tensor.shape), (most, *tensor.shape), (most, *tensor.shape))
        config.add_optimization_profile(profile)

    path = _timings_path()
    with FileLock(path.with_suffix(".lock")):
        timings = config.create_timing_cache(path.read_bytes() if path.exists() else b"")
        if timings is None or not config.set_timing_cache(timings, ignore_mismatch=False):
            timings = config.create_timing_cache(b"")  # the saved one is damaged
            config.set_timing_cache(timings, ignore_mismatch=False)
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise BundleError("TensorRT could not build an engine: its reasons are above")
        with contextlib.suppress(OSError):  # the next build only takes longer
            path.write_bytes(bytes(config.get_timing_cache().serialize()))
    return bytes(plan)


def _timings_path() -> Path:
    folder = cache_folder() / "tensorrt"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{short_hash(describe())}.timings"


def load(plan: bytes, spec: NetworkSpec, profile: int) -> Network:
    """Load one of an engine's profiles. It takes that profile's sizes of batch, from one thread at a time."""
    runtime = tensorrt.Runtime(_logger)
    engine = runtime.deserialize_cuda_engine(plan)
    context = None if engine is None else engine.create_execution_context()
    stream = cupy.cuda.Stream()
    if context is None or not context.set_optimization_profile_async(profile, stream.ptr):
        raise BundleError("TensorRT cannot load the engine that it built: its reasons are above")

    def run(batch: Tensors, _owners: object = (runtime, engine)) -> Tensors:
        with stream:
            inputs = {name: cupy.asarray(batch[name], order="C") for name in spec.inputs}
            outputs = {name: cupy.empty((rows_in(batch), *it.shape), it.dtype) for name, it in spec.outputs.items()}
            accepted = [context.set_input_shape(name, array.shape) for name, array in inputs.items()]
            accepted += [context.set_tensor_address(name, array.data.ptr) for name, array in (inputs | outputs).items()]
            if not all(accepted) or not context.execute_async_v3(stream.ptr):
                raise BundleError("TensorRT could not run an engine: its reasons are above")
            stream.synchronize()
            return {name: cupy.asnumpy(array) for name, array in outputs.items()}

    return run
