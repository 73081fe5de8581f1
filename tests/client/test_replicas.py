"""Several replicas, tokens, request ids and the client's own metrics."""

import pytest
from prometheus_client import REGISTRY

from artunmasked_client import AccessError, Client, ImageError, UnreachableError, replicas, request_id

DOWN = ("UNAVAILABLE", "connection reset")
FULL = ("UNAVAILABLE", "artunmasked.busy: the server is overloaded")
DEAD_WORKER = ("INTERNAL", "in ensemble 'screen', Stub process 'intake_0_0' is not healthy.")


def test_calls_are_spread_over_the_replicas(scripted, other, connect):
    client = connect(f" {scripted.address}, {other.address},")
    assert {result.verdict for result in client.screen_many([b"x"] * 60)} == {"real"}
    assert scripted.calls + other.calls == 60
    assert min(scripted.calls, other.calls) >= 10


def test_a_replica_that_has_work_is_passed_over(scripted, other):
    scripted.script, other.script = ["hang"], ["hang"]
    with Client([scripted.address, other.address], window=2, timeout=1) as client:
        assert [result.error.code for result in client.screen_many([b"x", b"y"])] == ["deadline"] * 2
    assert (scripted.calls, other.calls) == (1, 1)


@pytest.mark.parametrize("refusal", [DOWN, FULL, DEAD_WORKER])
def test_a_refusal_goes_to_another_replica_even_without_retries(scripted, other, connect, refusal, monkeypatch):
    monkeypatch.setattr(replicas, "_REST_SECONDS", 600)
    scripted.script = [refusal] * 100
    client = connect([scripted.address, other.address], retries=0)
    assert [client.screen(b"x").verdict for _ in range(30)] == ["real"] * 30
    assert (scripted.calls, other.calls) == (1, 30)


def test_a_bad_image_is_not_shown_to_another(scripted, other, connect):
    scripted.script = other.script = [("INVALID_ARGUMENT", "artunmasked.truncated: cut short")]
    with pytest.raises(ImageError):
        connect([scripted.address, other.address]).screen(b"x")
    assert scripted.calls + other.calls == 1


def test_a_server_that_has_answered_is_given_time_to_restart(scripted, connect, monkeypatch):
    client = connect(scripted.address, retries=1)
    scripted.script = [None, *[DOWN] * 8]
    assert [client.screen(b"x").verdict for _ in range(2)] == ["real"] * 2
    monkeypatch.setattr(replicas, "_RESTART_SECONDS", 0)
    scripted.script = [DOWN] * 8
    with pytest.raises(UnreachableError):
        client.screen(b"x")
    assert len(scripted.script) == 6


def test_a_call_keeps_its_id_through_retries_and_an_error_names_it(scripted, connect):
    client = connect(scripted.address)
    scripted.script = [FULL, ("INVALID_ARGUMENT", "artunmasked.empty: empty")]
    with pytest.raises(ImageError) as raised:
        client.screen(b"x")
    with request_id('upload "7"'):
        client.screen(b"x")
    assert scripted.ids == [raised.value.request_id] * 2 + ["upload__7_"]


def test_calls_and_attempts_are_counted(scripted, connect):
    def count(name, **labels):
        return REGISTRY.get_sample_value(f"artunmasked_client_{name}", labels) or 0

    before = count("call_seconds_count", model="screen", outcome="ok")
    scripted.script = [FULL, FULL]
    connect(scripted.address).screen(b"x")
    assert count("call_seconds_count", model="screen", outcome="ok") == before + 1
    assert count("attempt_seconds_count", replica=scripted.address, outcome="busy") == 2
    assert count("in_flight", replica=scripted.address) == 0


def test_unusable_credentials_are_refused_at_once(tmp_path):
    (tmp_path / "ca.pem").write_text("not a certificate")
    for options in ({"token": "sécret"}, {"ca": tmp_path / "ca.pem"}, {"ca": tmp_path / "missing.pem"}):
        with pytest.raises(AccessError):
            Client("127.0.0.1:1", **options)
