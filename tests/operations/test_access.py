"""Addresses, tokens and TLS."""

import queue
from contextlib import suppress
from datetime import datetime

import numpy as np
import psutil
import pytest
import trustme
import urllib3
from tritonclient.grpc import InferenceServerException, InferInput

from artunmasked.cli import main
from artunmasked.serving.certificate import Certificate
from artunmasked.serving.endpoint import Endpoint, read_host
from artunmasked.serving.errors import ServeError
from artunmasked.serving.ports import free_port
from artunmasked.serving.tokens import Tokens
from artunmasked_client import AccessError, Client, RemoteGallery, UnreachableError
from artunmasked_client.connection import bytes_input, key_header, open_channel
from artunmasked_client.uploads import MAX_BYTES
from footprints import Footprint
from operations.calls import READ


@pytest.fixture
def triton(guarded):
    with open_channel(guarded.endpoint.address, guarded.endpoint.credentials) as opened:
        yield opened


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "[::]"])
def test_any_address_but_loopback_needs_the_read_token(host):
    with pytest.raises(ServeError, match="needs a token"):
        Endpoint(read_host(host), 8001, Tokens(write=READ))
    assert Endpoint(read_host(host), 8001, Tokens(READ)).address.host in ("127.0.0.1", "[::1]")


@pytest.mark.parametrize(
    ("options", "message"),
    [("--host 0.0.0.0", "needs a token"), ("--host art.example", "not an IP"), ("--tls-key key.pem", "give both")],
)
def test_the_command_refuses_before_it_starts_anything(capsys, monkeypatch, options, message):
    monkeypatch.delenv("ARTUNMASKED_READ_TOKEN", raising=False)
    with pytest.raises(SystemExit, match="2"):
        main(["serve", "--bundle", "absent", *options.split()])
    assert message in capsys.readouterr().err


def test_a_certificate_that_cannot_serve_is_refused(pems, tmp_path):
    lapsed = trustme.CA().issue_cert("art.example", not_after=datetime(2020, 1, 1))
    lapsed.private_key_and_cert_chain_pem.write_to_path(both := tmp_path / "both.pem")
    for chain, key, message in [
        (both, both, "renew it"),
        (pems / "cert.pem", both, "cannot use"),
        (pems / "key.pem", pems / "cert.pem", "cannot use"),
        (pems / "cert.pem", tmp_path / "absent", "cannot use"),
    ]:
        with pytest.raises(ServeError, match=message):
            Certificate.read(chain, key)


def test_the_clients_get_in_with_what_the_environment_gives(guarded, pems, works, monkeypatch):
    monkeypatch.setenv("ARTUNMASKED_TOKEN", READ)
    monkeypatch.setenv("ARTUNMASKED_CA", str(pems / "ca.pem"))
    replicas = f"127.0.0.1:{free_port()},{guarded.address}"
    with Client(replicas) as client, RemoteGallery(replicas) as gallery:
        for work in works:
            assert client.screen(work).matches[0].work == gallery.get(str(work)).id


@pytest.mark.parametrize("token", ["", READ[:-1]])
def test_without_the_token_a_run_ends_at_once(guarded, pems, https, works, token):
    with Client(guarded.address, token=token, ca=pems / "ca.pem") as client:
        assert client.ready()
        with pytest.raises(AccessError, match="read token"):
            list(client.screen_many(works))
    assert https.request("GET", guarded.metrics_url, headers={"Authorization": f"Bearer {token}"}).status == 401


def test_no_model_is_a_way_around_the_token(guarded, triton):
    models = [path.name for path in (Footprint(guarded.pid).folder / "models").iterdir()]
    assert {"embedder", "decide", "describe"} < set(models)
    for model in models:
        for call in (triton.get_model_config, triton.get_model_metadata, triton.get_inference_statistics):
            with pytest.raises(InferenceServerException, match="restricted"):
                call(model)
        with pytest.raises(InferenceServerException, match="restricted"):
            triton.infer(model, [bytes_input("IMAGE", b"x")])
    answers = queue.SimpleQueue()
    triton.start_stream(lambda result, error: answers.put(error))
    with suppress(InferenceServerException):  # if the refusal has come already
        triton.async_stream_infer("intake", [bytes_input("IMAGE", b"x")])
    assert "restricted" in str(answers.get(timeout=60))


def test_the_token_opens_no_control_api_and_is_on_no_command_line(guarded, triton):
    for call in (triton.get_model_repository_index, triton.get_system_shared_memory_status, triton.get_log_settings):
        with pytest.raises(InferenceServerException, match="restricted"):
            call(headers=key_header(guarded.endpoint.credentials))
    assert READ not in str([process.cmdline() for process in Footprint(guarded.pid).processes])


def test_no_model_is_a_way_around_the_size_limit_or_keeps_the_room(guarded, triton):
    headers, too_large = key_header(guarded.endpoint.credentials), [bytes_input("IMAGE", b"\1" * (MAX_BYTES + 1))]
    for model in ("intake", "describe", "compare"):
        with pytest.raises(InferenceServerException, match="too_large"):
            triton.infer(model, too_large, headers=headers)
    pixels = InferInput("pixels", [1, 512, 512, 3], "UINT8").set_data_from_numpy(np.zeros((1, 512, 512, 3), np.uint8))
    with pytest.raises(InferenceServerException, match="unexpected shape"):
        triton.infer("embedder", [pixels], headers=headers)
    assert sum(file.stat().st_blocks * 512 for file in Footprint(guarded.pid).files()) < MAX_BYTES


def test_every_port_is_on_the_chosen_host_and_speaks_only_tls(guarded, works, tmp_path):
    processes = [psutil.Process(), *Footprint(guarded.pid).processes]
    sockets = {each.laddr for process in processes for each in process.net_connections("inet") if not each.raddr}
    ours = {(ip.removeprefix("::ffff:"), port - guarded.port) for ip, port in sockets if 0 <= port - guarded.port < 3}
    assert ours == {("127.0.0.2", offset) for offset in range(3)}
    trustme.CA().cert_pem.write_to_path(tmp_path / "another.pem")
    for address, ca in ((str(guarded.endpoint.address), ""), (guarded.address, tmp_path / "another.pem")):
        with Client(address, token=READ, ca=ca, retries=0) as client, pytest.raises(UnreachableError):
            client.screen(works[0])
    for url in (guarded.metrics_url, guarded.http_url):
        with pytest.raises(urllib3.exceptions.HTTPError):
            urllib3.request("GET", url.replace("https:", "http:"), retries=False)
