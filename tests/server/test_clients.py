"""Our clients against the real server."""

import asyncio
import hashlib
import itertools
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from artunmasked import Screener
from artunmasked_client import AsyncClient, Client, ImageError, ServerError, Upload
from artunmasked_client.results import HeatMap
from artunmasked_client.uploads import MAX_BYTES


@pytest.fixture(scope="module")
def mixed(uploads, painting):
    data = painting.read_bytes()
    return [
        b"not an image",
        *sorted(path for path in uploads.rglob("*") if path.is_file()),
        Upload(data[: len(data) // 2], source="half.jpg"),
        Upload(data, uploader=painting.parent.name, source="mine.jpg"),
        b"",
        uploads / "missing.jpg",
    ]


@pytest.fixture(scope="module")
def in_process(bundle, gallery_path, mixed):
    with Screener(gallery_path, bundle) as screener:
        return list(screener.screen_many(mixed))


def test_results_are_those_of_screening_in_process(client, mixed, in_process):
    assert list(client.screen_many(mixed)) == in_process
    assert {"copy", "error"} < {result.verdict for result in in_process}


def test_asyncio_results_are_too(server, mixed, in_process):
    async def arriving():
        for image in mixed:
            yield image

    async def screen():
        async with AsyncClient(server.address, window=5) as client:
            assert await client.ready()
            return [result async for result in client.screen_many(arriving())]

    assert asyncio.run(screen()) == in_process


def test_heat_maps_are_those_of_screening_in_process(client, bundle, gallery_path, uploads):
    (cropped,) = uploads.glob("*-cropped.*")
    with Screener(gallery_path, bundle) as screener:
        expected = screener.screen(cropped, heat_maps=True)
    assert client.screen(cropped, heat_maps=True) == expected
    assert client.screen(cropped).matches[0].heat_map is None
    assert isinstance(expected.matches[0].heat_map, HeatMap)


def test_an_artists_own_work_is_marked(client, painting):
    assert client.screen(painting, uploader="someone else").verdict == "copy"
    result = client.screen(painting, uploader=painting.parent.name)
    assert result.matches[0].own
    assert result.verdict != "copy"


def test_a_bad_image_raises_with_its_cause(client, painting):
    with pytest.raises(ImageError) as raised:
        client.screen(painting.read_bytes()[:3000])
    assert raised.value.code == "truncated"


@pytest.mark.parametrize("name", ["睡蓮 🎨.jpg", os.fsdecode(b"caf\xe9.jpg"), 'a\n"\0b\0', "\ud800"], ids=ascii)
def test_any_name_survives(client, painting, name):
    result = client.screen(Upload(painting, source=name, uploader=name))
    assert (result.source, result.verdict) == (name, "copy")


def test_an_overlong_uploader_is_not_blamed_on_the_image(client, painting):
    with pytest.raises(ServerError, match="UPLOADER is longer"):
        client.screen(painting, uploader="x" * 100_000)


def test_a_file_at_the_size_limit_gets_through(client, painting):
    data = painting.read_bytes().ljust(MAX_BYTES, b"\1")
    result = client.screen(data)
    assert (result.verdict, result.sha256) == ("copy", hashlib.sha256(data).hexdigest())


def test_an_endless_iterable_is_read_a_window_ahead(server, painting):
    taken = itertools.count()
    with Client(server.address, window=3) as client:
        results = client.screen_many(Upload(painting, source=str(number)) for number in taken)
        assert [result.source for result in itertools.islice(results, 2)] == ["0", "1"]
        results.close()
    assert next(taken) <= 2 + 3


def test_results_do_not_wait_for_a_quiet_source(server, painting):
    async def converse():
        answered = asyncio.Event()

        async def source():
            yield painting
            await answered.wait()
            yield painting

        async with AsyncClient(server.address) as client:
            verdicts = []
            async for result in client.screen_many(source()):
                verdicts.append(result.verdict)
                answered.set()
            return verdicts

    assert asyncio.run(asyncio.wait_for(converse(), 60)) == ["copy", "copy"]


def test_threads_share_a_client(client, paintings):
    paths = sorted(paintings.glob("*/*.jpg"))[:4]
    with ThreadPoolExecutor(4) as pool:
        works = [result.matches[0].work for result in pool.map(client.screen, paths)]
    assert works == [path.relative_to(paintings).as_posix() for path in paths]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_proxy_does_not_divert_loopback(server, monkeypatch, host):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("grpc_proxy", "https_proxy", "http_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_grpc_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        with Client(f"{host}:{server.port}") as client:
            assert client.ready()
