"""Starting, refusing to start, and stopping. Each test here has a server of its own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import msgspec
import numpy as np
import psutil
import pytest

from artunmasked.bundle import MANIFEST, Bundle
from artunmasked.serving import ports
from artunmasked.serving.errors import ServeError
from artunmasked.serving.server import Server
from artunmasked_client import Client, request_id
from footprints import Footprint

pytestmark = pytest.mark.usefixtures("triton_installed")


@pytest.fixture
def serving(bundle, tmp_path):
    """`artunmasked serve` without a gallery, once it has said that it is ready."""
    port = ports.free_port()
    (tmp_path / "a b").mkdir()
    command = [sys.executable, "-c", "from artunmasked.cli import main; main()", "serve"]
    with subprocess.Popen(
        [*command, "--bundle", bundle.folder, "--port", str(port)],
        env=os.environ | {"TMPDIR": str(tmp_path / "a b")},  # Triton cannot run from a path with a space
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            process.address = f"127.0.0.1:{port}"
            assert f"ready on {process.address}" in (process.stdout.readline() or process.stderr.read())
            process.footprint = Footprint(process.pid)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "Ctrl-C"])
def test_it_answers_when_it_says_so_and_stops_without_a_trace(serving, painting, number):
    with Client(serving.address, retries=0) as client, request_id() as name:
        result = client.screen(painting)
        assert (result.matches, result.versions.gallery) == ([], None)
        os.killpg(serving.pid, number)
        output, log = serving.communicate(timeout=60)
    records = [json.loads(line) for line in log.splitlines()]
    assert (output, [record["message"] for record in records]) == ("", ["screened", "draining", "stopped"])
    assert (records[0]["request_id"], records[0]["sha256"]) == (name, result.sha256)
    assert serving.returncode == 0
    assert serving.footprint.left() == []


def test_nothing_outlives_a_killed_supervisor(serving):
    os.killpg(serving.pid, signal.SIGKILL)
    deadline = time.monotonic() + 60
    while serving.footprint.left() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert serving.footprint.left() == []


@pytest.mark.parametrize("offset", [0, 1], ids=["gRPC", "metrics"])
def test_a_busy_port_is_refused(bundle, offset):
    port = ports.free_port()
    with (
        socket.create_server(("127.0.0.1", port + offset), reuse_port=True),
        pytest.raises(ServeError, match=f"port {port + offset} .* in use"),
        Server(bundle, port=port),
    ):
        pass


def test_a_port_taken_after_the_check_is_not_shared(server, bundle, monkeypatch):
    monkeypatch.setattr(ports, "check_ports", lambda *_: None)
    with pytest.raises(ServeError, match="already in use"), Server(bundle, port=server.port):
        pass


def test_numpy_2_is_refused(bundle, monkeypatch):
    monkeypatch.setattr(np, "__version__", "2.1.0")
    with pytest.raises(ServeError, match="numpy < 2"), Server(bundle):
        pass


def test_a_missing_gallery_is_refused(bundle, tmp_path):
    with pytest.raises(ServeError, match="nowhere"), Server(bundle, tmp_path / "nowhere"):
        pass


def test_a_gallery_for_another_encoder_is_refused(bundle, gallery_path, tmp_path):
    (tmp_path / MANIFEST).write_bytes(msgspec.json.encode(msgspec.structs.replace(bundle.manifest, fingerprint="new")))
    with pytest.raises(ServeError, match="gallery rebuild"), Server(Bundle.open(tmp_path), gallery_path):
        pass


def test_a_model_that_cannot_load_is_named(bundle, tmp_path):
    shutil.copytree(bundle.folder, tmp_path / "bundle")
    damaged = bundle.manifest.networks["aggregator"].files["fp32"]
    (tmp_path / "bundle" / damaged).write_bytes(b"damaged")
    before = psutil.Process().children(recursive=True)
    with (
        pytest.raises(ServeError, match=f"{damaged} .* is damaged"),
        Server(Bundle.open(tmp_path / "bundle"), engine="onnxruntime-fp32"),
    ):
        pass
    assert set(psutil.Process().children(recursive=True)) <= set(before)
