import asyncio
import itertools
import socket

import pytest

from artunmasked_client import (
    AsyncClient,
    BusyError,
    DeadlineError,
    ImageError,
    ServerError,
    UnreachableError,
    replicas,
)

DOWN = ("UNAVAILABLE", "connection reset")
FULL = ("UNAVAILABLE", "in ensemble 'screen', artunmasked.busy: the server is overloaded")


@pytest.fixture
def refusing_address():
    """A port that is ours, and that nothing listens on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_a_passing_outage_is_retried(scripted, connect):
    scripted.script = [DOWN, DOWN]
    assert connect(scripted.address, retries=2).screen(b"x").verdict == "real"
    assert scripted.calls == 3


def test_retries_run_out(scripted, connect):
    scripted.script = [DOWN] * 10
    with pytest.raises(UnreachableError, match=scripted.address):
        connect(scripted.address, retries=2).screen(b"x")
    assert scripted.calls == 3


def test_a_busy_server_is_waited_for_beyond_the_retries(scripted, connect):
    scripted.script = [FULL] * 6
    assert connect(scripted.address, retries=1).screen(b"x").verdict == "real"


def test_the_deadline_covers_the_retries(scripted, connect):
    scripted.script = [FULL] * 100_000
    with pytest.raises((BusyError, DeadlineError)):
        connect(scripted.address).screen(b"x", timeout=0.3)


def test_no_retries_means_one_attempt(scripted, connect):
    scripted.script = [FULL]
    with pytest.raises(BusyError):
        connect(scripted.address, retries=0).screen(b"x")


@pytest.mark.parametrize(
    ("step", "kind", "code"),
    [
        (("INVALID_ARGUMENT", "in ensemble 'screen', artunmasked.truncated: cut short"), ImageError, "truncated"),
        (("INVALID_ARGUMENT", "artunmasked.bad_request: too long"), ServerError, "bad_request"),
        (("INTERNAL", "in ensemble 'screen', artunmasked.gallery: damaged"), ServerError, "gallery"),
        (("INTERNAL", "something of Triton's"), ServerError, "internal"),
        (("NOT_FOUND", "Request for unknown model"), UnreachableError, "unreachable"),
    ],
)
def test_what_would_fail_again_is_not_retried(scripted, connect, step, kind, code):
    scripted.script = [step]
    with pytest.raises(kind) as raised:
        connect(scripted.address).screen(b"x")
    assert (type(raised.value), raised.value.code, scripted.calls) == (kind, code, 1)


def test_pauses_double_up_to_a_limit_and_are_jittered():
    first, second = (list(itertools.islice(replicas.pauses(), 6)) for _ in range(2))
    assert first != second
    for pause, longest in zip(first, [0.001, 0.002, 0.004, 0.008, 0.008, 0.008], strict=True):
        assert longest / 2 <= pause <= longest


def test_a_deadline_ends_the_call_on_the_server_too(scripted, connect):
    scripted.script = ["hang"]
    with pytest.raises(DeadlineError):
        connect(scripted.address).screen(b"x", timeout=1)
    assert scripted.abandoned.wait(10)
    assert scripted.calls == 1


def test_one_slow_upload_does_not_end_a_run(scripted, connect):
    scripted.script = ["hang"]
    late, next_one = connect(scripted.address, timeout=1, window=1).screen_many([b"x", b"y"])
    assert (late.error.code, next_one.verdict) == ("deadline", "real")


def test_a_server_that_has_stopped_answering_ends_a_run(scripted, connect):
    scripted.script, scripted.is_ready = ["hang"], False
    with pytest.raises(UnreachableError, match="stopped answering"):
        list(connect(scripted.address, timeout=1, window=1).screen_many([b"x"] * 5))


def test_an_unreachable_server_is_one_error_for_the_whole_run(refusing_address, connect):
    client = connect(refusing_address, window=4)
    images = iter([b"x"] * 1000)
    with pytest.raises(UnreachableError, match="artunmasked serve"):
        list(client.screen_many(images))
    assert len(list(images)) >= 995
    assert not client.ready()


def test_cancelling_a_task_cancels_its_call(scripted):
    scripted.script = ["hang"]

    async def cancel():
        async with AsyncClient(scripted.address) as client:
            task = asyncio.create_task(client.screen(b"x"))
            await asyncio.to_thread(scripted.hanging.wait, 10)
            task.cancel()
            return await asyncio.to_thread(scripted.abandoned.wait, 10)

    assert asyncio.run(cancel())


def test_a_closed_client_says_so(refusing_address, connect):
    client = connect(refusing_address)
    client.close()
    with pytest.raises(RuntimeError, match="closed"):
        client.screen(b"x")


@pytest.mark.parametrize("address", ["", "http://localhost:1", "localhost:port", "localhost:70000", "::1"])
def test_a_malformed_address_is_refused(connect, address):
    with pytest.raises(UnreachableError, match="HOST:PORT"):
        connect(address)
