"""What a running server lets other programs reach."""

import urllib.request

import psutil
import pytest
from tritonclient.grpc import InferenceServerException

CONTROL_CALLS = {
    "list models": lambda triton: triton.get_model_repository_index(),
    "load a model": lambda triton: triton.load_model("intake"),
    "unload a model": lambda triton: triton.unload_model("intake"),
    "list shared memory": lambda triton: triton.get_system_shared_memory_status(),
    "register shared memory": lambda triton: triton.register_system_shared_memory("a", "/artunmasked-test", 8),
    "unregister shared memory": lambda triton: triton.unregister_system_shared_memory(),
    "list CUDA memory": lambda triton: triton.get_cuda_shared_memory_status(),
    "read trace settings": lambda triton: triton.get_trace_settings(),
    "change trace settings": lambda triton: triton.update_trace_settings(settings={"trace_rate": "1"}),
    "read log settings": lambda triton: triton.get_log_settings(),
    "change log settings": lambda triton: triton.update_log_settings({"log_info": False}),
}


@pytest.fixture
def processes(server):
    root = psutil.Process(server.pid)
    return [root, *root.children(recursive=True)]


@pytest.mark.parametrize("call", CONTROL_CALLS.values(), ids=CONTROL_CALLS)
def test_control_apis_are_closed(triton, call):
    with pytest.raises(InferenceServerException, match="restricted"):
        call(triton)


def test_the_command_line_holds_no_key_to_them(triton, processes):
    (option,) = (word for word in processes[1].cmdline() if word.startswith("--grpc-restricted-protocol"))
    header, value = option.partition(":")[2].split("=")
    with pytest.raises(InferenceServerException, match="restricted"):
        triton.get_log_settings(headers={header.lower(): value})


def test_triton_has_two_ports_and_only_on_loopback(server, processes):
    sockets = [socket for process in processes for socket in process.net_connections("inet")]
    assert {socket.laddr.ip.removeprefix("::ffff:") for socket in sockets} == {"127.0.0.1"}
    listening = {socket.laddr.port for socket in sockets if not socket.raddr}
    assert listening == {server.port, int(server.monitor.triton_metrics.rpartition(":")[2])}


def test_metrics_are_served(server):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(server.metrics_url) as response:
        assert 'nv_inference_request_success{model="screen"' in response.read().decode()


def test_no_process_loads_torch(processes):
    assert not [area.path for process in processes for area in process.memory_maps() if "torch" in area.path.split("/")]
