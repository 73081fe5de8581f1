"""Workers that die or hang, servers that stop, and upgrades, all under load."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
import urllib3

from artunmasked import load_encoder
from artunmasked.bundle import Bundle
from artunmasked.gallery import Gallery, rebuild
from artunmasked.serving import watchdog
from artunmasked.serving.errors import ServeError
from artunmasked.serving.queues import Queues
from artunmasked.serving.server import Server
from artunmasked_client import BusyError, Client, ServerError, request_id
from footprints import Footprint
from operations.calls import count, load, until
from stand_ins import ENGINE, stand_in_bundle


def ready(server):
    return urllib3.request("GET", f"{server.http_url}/v1/ready", retries=False)


@pytest.fixture(scope="module")
def server(light, light_gallery):
    with Server(light, light_gallery, engine=ENGINE) as running:
        yield running


FAULTS = {
    "a worker dies": (lambda server, footprint: footprint.worker("embedder").kill(), "died", "the embedder worker"),
    "a worker hangs": (lambda server, footprint: footprint.worker("decide").suspend(), "hung", "the decide worker"),
    "the keeper dies": (lambda server, footprint: psutil.Process(server.pid).kill(), "died", "restarting, since"),
}


@pytest.mark.parametrize(("harm", "cause", "reason"), FAULTS.values(), ids=FAULTS)
def test_it_heals_and_says_so_and_no_upload_is_lost(server, works, harm, cause, reason):
    footprint, restarts = Footprint(server.pid), count(server, "restarts_total", cause=cause)
    with load(server.address, works) as results:
        harm(server, footprint)
        until(lambda: reason in ready(server).data.decode())
        assert (ready(server).status, count(server, "ready")) == (503, 0)
        until(lambda: ready(server).status == 200)
    assert [result.matches[0].work for result in results] == [result.source for result in results]
    assert count(server, "restarts_total", cause=cause) == restarts + 1
    assert footprint.left() == []


def test_a_triton_that_answers_nothing_is_found_by_the_probe(server, monkeypatch):
    run, restarts = server._watchdog.run, count(server, "restarts_total", cause="probe")
    monkeypatch.setattr(run, "_vitals", [])  # so that no process shows the fault
    until(lambda: not run.activity.batches)
    Footprint(server.pid).triton.suspend()
    for name, seconds in (("_PROBE_SECONDS", 1), ("_IDLE_SECONDS", 0)):
        monkeypatch.setattr(watchdog, name, seconds)
    until(lambda: count(server, "restarts_total", cause="probe") > restarts)
    monkeypatch.undo()
    until(lambda: ready(server).status == 200)


def test_a_call_that_twice_takes_a_worker_down_is_refused(server, works):
    slow = works[0].read_bytes().ljust(2**26, b"\1")

    def holding():
        return next(
            (batch for batch in list(server._watchdog.run.activity.batches.values()) if batch.request == "it"), None
        )

    with Client(server.address) as client, ThreadPoolExecutor(1) as pool:
        assert client.screen(works[0]).verdict == "copy"

        def call():
            with request_id("it"):
                return client.screen(slow)

        answer = pool.submit(call)
        for _ in range(2):
            run = server._watchdog.run
            psutil.Process(until(holding).pid).kill()
            until(lambda: server._watchdog.run is not run)  # noqa: B023
        with pytest.raises(ServerError, match="twice") as raised:
            answer.result()
        assert (raised.value.code, client.screen(works[0]).verdict) == ("crashed", "copy")


def test_a_new_bundle_rolls_out_without_a_failed_call(bundle, light, light_gallery, works, tmp_path):
    newer, path = stand_in_bundle(bundle, tmp_path / "newer", seed=2), shutil.copytree(light_gallery, tmp_path / "g")
    with pytest.raises(ServeError, match="gallery rebuild"), Server(newer, path, engine=ENGINE):
        pass
    with ExitStack() as old_life, ExitStack() as new_life:
        old, new = old_life.enter_context(Server(light, path, engine=ENGINE)), Server(newer, path, engine=ENGINE)
        with load([old.address, new.address], works) as results:
            with Gallery.open(path) as gallery:
                rebuild(gallery, load_encoder(newer, engine=ENGINE))
            new_life.enter_context(new)
            until(lambda: results[-1].versions.bundle == newer.manifest.version)
            with Client([old.address, new.address]) as client:
                assert client.attribute(works * 3).artists[0].artist == "ada"
            old_life.close()
            answered = len(results)
            until(lambda: len(results) > answered + 4)
    assert [result.matches[0].work for result in results] == [result.source for result in results]
    assert [results[index].versions.bundle for index in (0, -1)] == [light.manifest.version, newer.manifest.version]


def test_stopping_answers_the_calls_that_have_come_and_refuses_later_ones(light, works):
    slow = works[0].read_bytes().ljust(2**23, b"\1")

    def keep_calling():
        while True:
            try:
                client.screen(works[0])
            except BusyError as error:
                return str(error)

    with ExitStack() as life, ThreadPoolExecutor(32) as pool:
        server = life.enter_context(Server(light, engine=ENGINE))
        footprint, queues = Footprint(server.pid), Queues(server.monitor.triton_metrics)
        with Client(server.address, retries=0) as client:
            calls = [pool.submit(client.screen, slow) for _ in range(24)]
            # Each has left intake's queue, or is in it.
            until(lambda: server._watchdog.run.activity.begun["intake"] + queues.lengths()["intake"] > len(calls))
            later = [pool.submit(keep_calling) for _ in range(4)]
            life.close()
    assert [call.result().error for call in calls] == [None] * len(calls)
    assert all("shutting down" in each.result() for each in later)
    assert footprint.left() == []


def test_it_gives_up_when_restarts_do_not_help(light, tmp_path, monkeypatch):
    monkeypatch.setattr(watchdog, "_PAUSES", (0,))
    folder = shutil.copytree(light.folder, tmp_path / "bundle")
    with Server(Bundle.open(folder), engine=ENGINE) as server:
        (folder / "aggregator.onnx").write_bytes(b"damaged")
        (footprint := Footprint(server.pid)).triton.kill()
        with pytest.raises(ServeError, match=r"(?s)did not help.*aggregator\.onnx .* is damaged"):
            server.wait()
        assert ready(server).status == 503
    assert footprint.left() == []
