"""Complete the packaged model repository for one bundle on one machine."""

import importlib.resources
import itertools
import shutil
from pathlib import Path

import numpy as np
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import DataType, ModelConfig
from tritonclient.utils import np_to_triton_dtype

from artunmasked.bundle import Manifest
from artunmasked.devices import Device
from artunmasked.runtime.gathering import GPU_BATCH
from artunmasked.runtime.network import CLIP
from artunmasked.runtime.rows import usable_cores
from artunmasked.serving.errors import ServeError
from artunmasked.serving.settings import MAX_WAITING, Settings, batch_parameter
from artunmasked_client.protocol import ATTRIBUTE_MODEL, COMPARE_MODEL, DESCRIBE_MODEL

CONFIG = "config.pbtxt"
# A network spreads its batch over every core, but these steps use one core an instance.
_SINGLE_THREADED = ("intake", "decide")
CALL_NETWORKS = ("decide", ATTRIBUTE_MODEL, COMPARE_MODEL, DESCRIBE_MODEL)
# With the networks on a GPU, the cores are all theirs.
_CORES_AN_INSTANCE = {"cpu": 4, "cuda": 2}
_MOST_INSTANCES = {"cpu": 4, "cuda": 8}


def write_repository(folder: Path, manifest: Manifest, settings: Settings) -> dict[str, ModelConfig]:
    """Write a repository that Triton can load as it is, and return its configurations."""
    configs = packaged_configs(manifest, settings.device)
    for name in configs:
        version = folder / name / "1"
        version.parent.mkdir(parents=True)
        if settings.networks is not None and name in manifest.networks:
            configs[name] = _native_config(settings.networks / name / CONFIG)
            version.symlink_to(settings.networks / name / "1")
        else:
            version.mkdir()
            for code in (_templates() / name).glob("1/*.py"):
                shutil.copyfile(code, version / code.name)

    instances = min(max(1, usable_cores() // _CORES_AN_INSTANCE[settings.device]), _MOST_INSTANCES[settings.device])
    for name in _SINGLE_THREADED:
        configs[name].instance_group[0].count = instances
    if settings.max_waiting is not None:
        configs["intake"].parameters[MAX_WAITING].string_value = str(settings.max_waiting)
    for caller, name in itertools.product(CALL_NETWORKS, manifest.networks):
        configs[caller].parameters[batch_parameter(name)].string_value = str(configs[name].max_batch_size)
    for name, config in configs.items():
        if config.backend == "python":
            for key, value in settings.to_parameters().items():
                config.parameters[key].string_value = value
        (folder / name / CONFIG).write_text(text_format.MessageToString(config))
    return configs


def packaged_configs(manifest: Manifest, device: Device) -> dict[str, ModelConfig]:
    """Return each model's configuration, with the bundle's tensors."""
    templates = _templates().glob(f"*/{CONFIG}")
    configs = {path.parent.name: text_format.Parse(path.read_text(), ModelConfig()) for path in templates}
    if CLIP not in manifest.networks:
        del configs[CLIP]
    _declare_networks(configs, manifest)
    _size_steps(configs)
    if device == "cuda":
        for name in manifest.networks:
            configs[name].max_batch_size = GPU_BATCH
    return configs


def _native_config(path: Path) -> ModelConfig:
    try:
        return text_format.Parse(path.read_text("utf-8-sig"), ModelConfig())
    except (OSError, ValueError, text_format.ParseError) as error:
        raise ServeError(f"cannot read {path}: {error}") from error


def _templates() -> Path:
    # Imported by name: in a checkout this package is not below `artunmasked`, where a type checker would look.
    return Path(str(importlib.resources.files("artunmasked.model_repository")))


def _declare_networks(configs: dict[str, ModelConfig], manifest: Manifest) -> None:
    for name, network in manifest.networks.items():
        for declared, specs in ((configs[name].input, network.inputs), (configs[name].output, network.outputs)):
            for tensor, spec in specs.items():
                data_type = DataType.Value(f"TYPE_{np_to_triton_dtype(np.dtype(spec.dtype))}")
                declared.add(name=tensor, data_type=data_type, dims=spec.shape)


def _size_steps(configs: dict[str, ModelConfig]) -> None:
    """Give each tensor that has no size the size of the other end of its connection in an ensemble."""
    ends = []
    for step in (step for config in configs.values() for step in config.ensemble_scheduling.step):
        config = configs[step.model_name]
        for tensors, wiring in ((config.input, step.input_map), (config.output, step.output_map)):
            ends += [(wiring[tensor.name], tensor) for tensor in tensors if tensor.name in wiring]
    sizes = {connection: tensor.dims for connection, tensor in ends if tensor.dims}
    for connection, tensor in ends:
        if not tensor.dims:
            tensor.dims.extend(sizes[connection])
