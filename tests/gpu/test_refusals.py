"""Asking for a GPU and not getting one is an error."""

import onnxruntime
import pytest
import torch

from artunmasked import Screener
from artunmasked.bundle import BundleError
from artunmasked.cli.app import main
from artunmasked.devices import DeviceError
from artunmasked.runtime import on_onnxruntime_cuda
from artunmasked.runtime.engines import REFERENCE, load_network
from artunmasked.runtime.gpu_engines import GPU_ENGINES, PRECISIONS, Gate, graph_of
from artunmasked.runtime.tuning import choose_engines

cpu_builds = pytest.mark.skipif(
    torch.cuda.is_available() or on_onnxruntime_cuda.is_installed(), reason="needs a machine with no GPU runtime"
)


@pytest.mark.usefixtures("no_gpu")
@pytest.mark.parametrize(
    "command", ["screen {uploads}", "index {new} {uploads}", "attribute {uploads} --gallery {old}"]
)
def test_a_command_stops_before_it_does_anything(command, uploads, gallery_path, tmp_path, capsys):
    words = [word.format(uploads=uploads, new=tmp_path / "new", old=gallery_path) for word in command.split()]
    with pytest.raises(SystemExit, match="2"):
        main([*words, "--device", "cuda"])
    output = capsys.readouterr()
    assert (output.out, list(tmp_path.iterdir())) == ("", [])
    assert "the device cuda cannot be used" in output.err


def test_a_client_cannot_choose_the_servers_device(uploads, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["screen", str(uploads), "--server", "127.0.0.1:1", "--device", "cuda"])
    assert "give --device" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("device", "engine", "message"),
    [
        ("gpu", "auto", "no device 'gpu'"),
        ("cpu", "torch-cuda-fp16", "runs on a GPU"),
        ("cuda", "openvino-fp32", "cuda has no engine 'openvino-fp32'"),
    ],
)
def test_the_device_and_the_engine_must_agree(cupy, bundle, device, engine, message):
    with pytest.raises(DeviceError, match=message):
        Screener(bundle=bundle, device=device, engine=engine)


@cpu_builds
@pytest.mark.parametrize("engine", ["auto", *GPU_ENGINES])
def test_a_cpu_build_of_a_runtime_is_never_used(cupy, bundle, engine):
    with pytest.raises(DeviceError, match=r"nothing here can run|needs a CUDA build"):
        choose_engines(bundle, engine, "cuda")


@cpu_builds
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_onnx_runtime_may_not_fall_back(bundle):
    graph = graph_of(bundle, "aggregator", "fp32")
    assert onnxruntime.InferenceSession(graph, providers=["CUDAExecutionProvider"]).get_providers() == [
        "CPUExecutionProvider"
    ]
    with pytest.raises(DeviceError):
        on_onnxruntime_cuda.load(graph)


@pytest.mark.parametrize("name", ["tile_encoder", "aggregator"])
def test_a_precision_that_fails_the_gate_is_passed_over_or_refused(bundle, name):
    right, gate = load_network(bundle, name, REFERENCE), Gate(bundle)

    def wrong(batch):
        return {tensor: -values for tensor, values in right(batch).items()}

    assert gate.first_to_pass(name, PRECISIONS, {"fp16": wrong, "fp32": right}.get) == "fp32"
    with pytest.raises(BundleError, match=f"{name} is refused on this device"):
        gate.first_to_pass(name, PRECISIONS, lambda _: wrong)
