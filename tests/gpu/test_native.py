"""The repositories for Triton's native backends. Those backends are not here, so no model in them is run by Triton."""

import dataclasses
import importlib.util
import json

import numpy as np
import onnx
import pytest
from google.protobuf import text_format
from msgspec.structs import replace
from tritonclient.grpc.model_config_pb2 import DataType, ModelConfig, ModelInstanceGroup
from tritonclient.utils import triton_to_np_dtype

from artunmasked.cli.app import main
from artunmasked.runtime import on_onnxruntime, on_onnxruntime_cuda
from artunmasked.serving.errors import ServeError
from artunmasked.serving.installation import Installation
from artunmasked.serving.repository import write_repository
from artunmasked.serving.server import Server
from artunmasked.serving.settings import Settings
from artunmasked_client import Client
from artunmasked_export import native

needs_triton = pytest.mark.skipif(importlib.util.find_spec("pytriton") is None, reason="needs the `server` extra")


def parsed(folder):
    return {path.parent.name: text_format.Parse(path.read_text(), ModelConfig()) for path in folder.glob("*/*.pbtxt")}


def assert_describes(config, graph):
    assert config.max_batch_size > 1
    for declared, values in ((config.input, graph.input), (config.output, graph.output)):
        assert [tensor.name for tensor in declared] == [value.name for value in values]
        for tensor, value in zip(declared, values, strict=True):
            batch, *rest = value.type.tensor_type.shape.dim
            assert batch.dim_param
            assert list(tensor.dims) == [dim.dim_value for dim in rest]
            dtype = np.dtype(triton_to_np_dtype(DataType.Name(tensor.data_type).removeprefix("TYPE_")))
            assert dtype == onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)


@pytest.fixture(scope="module")
def networks(bundle, tmp_path_factory):
    """The `onnxruntime` repository for a GPU, with the CPU provider running its gate."""
    folder = tmp_path_factory.mktemp("networks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "check_device", lambda _: None)
        patch.setattr(on_onnxruntime_cuda, "load", lambda graph: on_onnxruntime.load(graph, "fp32"))
        native.write_native(folder, bundle, "onnxruntime", "cuda")
    return folder


def test_onnxruntime_configs_describe_the_graphs_beside_them(bundle, networks):
    configs = parsed(networks)
    assert set(configs) == set(bundle.manifest.networks)
    for name, config in configs.items():
        assert (config.name, config.backend) == (name, "onnxruntime")
        assert config.instance_group[0].kind == ModelInstanceGroup.KIND_GPU
        assert_describes(config, onnx.load(networks / name / "1/model.onnx").graph)
    precisions = json.loads((networks / "networks.json").read_text())["precisions"]
    assert (precisions["embedder"], precisions["aggregator"]) == ("fp16", "fp32")


def test_tensorrt_configs_describe_the_graphs_and_use_every_profile(bundle, networks):
    for name in bundle.manifest.networks:
        text = text_format.MessageToString(native.native_config(bundle, name, "tensorrt", "cuda"))
        config = text_format.Parse(text, ModelConfig())
        assert_describes(config, onnx.load(networks / name / "1/model.onnx").graph)
        assert config.backend == "tensorrt"
        profiles = [native.BATCH_PROFILES[int(index)] for index in config.instance_group[0].profile]
        assert profiles == native.BATCH_PROFILES
        assert (min(profiles)[0], max(most for _, most in profiles)) == (1, config.max_batch_size)


def test_native_models_take_the_python_ones_place_and_leave_the_ensembles_alone(bundle, networks, tmp_path):
    settings = Settings(
        bundle=bundle.folder, engines={}, folder=None, policy=bundle.manifest.policy, metrics="", device="cuda"
    )
    write_repository(tmp_path / "python", bundle.manifest, settings)
    write_repository(tmp_path / "native", bundle.manifest, replace(settings, networks=networks))
    before, after = parsed(tmp_path / "python"), parsed(tmp_path / "native")
    assert (set(before), before["screen"]) == (set(after), after["screen"])
    for name in bundle.manifest.networks:
        assert after[name] == parsed(networks)[name]
        assert (after[name].input, after[name].output) == (before[name].input, before[name].output)
        assert [path.name for path in (tmp_path / "native" / name / "1").iterdir()] == ["model.onnx"]


def test_networks_of_another_bundle_or_device_are_refused(bundle, networks, tmp_path):
    hashes = dict.fromkeys(bundle.manifest.sha256, "0")
    other = dataclasses.replace(bundle, manifest=replace(bundle.manifest, sha256=hashes))
    for models, options, message in [
        (other, {"networks": networks, "device": "cuda"}, "are not those of the bundle"),
        (bundle, {"networks": networks}, "need --device cuda"),
        (bundle, {"networks": tmp_path}, "not a repository of networks"),
        (bundle, {"networks": networks, "engine": "torch-cuda-fp16"}, "not both"),
    ]:
        with pytest.raises(ServeError, match=message):
            Server(models, **options)


@pytest.mark.usefixtures("no_gpu")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--backend tensorrt", "add --device cuda"),
        ("--backend tensorrt --device cuda", "cuda cannot be used"),
        ("--backend onnxruntime --device cuda", "cuda cannot be used"),
        ("--device cuda", "goes with --backend"),
    ],
)
def test_export_writes_nothing_without_its_gpu(bundle, tmp_path, capsys, options, message):
    with pytest.raises(SystemExit, match="2"):
        main(["export", str(tmp_path / "new"), "--bundle", str(bundle.folder), *options.split()])
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@needs_triton
@pytest.mark.usefixtures("no_gpu")
def test_a_server_without_its_gpu_does_not_start(bundle, networks):
    for options in ({}, {"networks": networks}):
        with pytest.raises(ServeError, match="cuda cannot be used"), Server(bundle, device="cuda", **options):
            pass


@needs_triton
def test_a_triton_without_the_backend_says_so(tmp_path):
    with pytest.raises(ServeError, match="has no tensorrt backend"):
        Installation.find().link_backends(tmp_path, "tensorrt")


@needs_triton
def test_a_triton_laid_out_as_in_nvidias_container_serves(bundle, uploads, tmp_path, monkeypatch):
    wheel = Installation.find()
    monkeypatch.setenv("ARTUNMASKED_TRITON", str(tmp_path))
    with pytest.raises(ServeError, match="holds no Triton"):
        Installation.find()
    (tmp_path / "bin").symlink_to(wheel.home / "bin")
    wheel.link_backends(tmp_path / "backends", None)
    assert Installation.find().home == tmp_path
    with Server(bundle, engine="onnxruntime-fp32") as server, Client(server.address) as client:
        assert client.screen(uploads / "new-abstract.jpg").ai.tiles >= 1
