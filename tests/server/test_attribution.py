"""Attribution through the real server, whose gallery these tests change."""

import asyncio
import json
import shutil

import numpy as np
import pytest
from tritonclient.grpc import InferenceServerException

from artunmasked import Screener
from artunmasked.gallery import Gallery
from artunmasked.serving.parcel import unpack
from artunmasked_client import AsyncClient, Upload
from artunmasked_client.connection import bytes_input, request_for
from studios import STRANGER, enrol, portfolio, works_of


@pytest.fixture(scope="module")
def path(studios, tmp_path_factory):
    return shutil.copytree(studios / "gallery", tmp_path_factory.mktemp("served") / "gallery")


@pytest.fixture(scope="module")
def server(triton_installed, bundle, path):
    from artunmasked.serving.server import Server

    with Server(bundle, path) as running:
        yield running


def test_both_clients_attribute_as_in_process(server, client, bundle, path, studios):
    images = [*portfolio(studios, "dots"), Upload(b"words", source="a.txt"), studios / "missing.png"]
    with Screener(path, bundle) as screener:
        expected = screener.attribute(images)
    assert (expected.shortlist[0], len(expected.skipped)) == ("dots", 2)
    assert client.attribute(images) == expected

    async def attribute():
        async with AsyncClient(server.address, window=2) as client:
            return await client.attribute(images)

    assert asyncio.run(attribute()) == expected


def test_the_server_follows_the_gallery(client, bundle, path, studios):
    images = portfolio(studios, STRANGER)[:2]
    assert not client.attribute(images).in_gallery
    enrol(path, bundle, works := works_of(STRANGER, 2))
    assert client.attribute(images).shortlist[0] == STRANGER
    with Gallery.open(path) as gallery:
        gallery.remove(work.id for work in works)
    assert STRANGER not in client.attribute(images).shortlist


def test_any_client_can_join_styles_and_bad_ones_are_refused(triton, studios):
    def attribute(*inputs):
        return json.loads(triton.infer("attribute", inputs).as_numpy("RESULT").item())

    styles = b"".join(
        triton.infer("style", [bytes_input("IMAGE", file.read_bytes())]).as_numpy("STYLE").item()
        for file in portfolio(studios, "blocks")[:2]
    )
    for bad in (styles[:-1], bytes(len(styles))):
        with pytest.raises(InferenceServerException, match="bad_request") as refusal:
            attribute(bytes_input("STYLES", bad))
        assert refusal.value.status() == "StatusCode.INVALID_ARGUMENT"
    answer = attribute(bytes_input("STYLES", styles))
    assert (answer["images"], answer["artists"][0]["artist"]) == (2, "blocks")


def test_a_shortlist_travels_in_the_parcel(client, triton, bundle, studios):
    upload = Upload(portfolio(studios, "dots")[0], shortlist=["dots", "Dürer"])
    parcel = np.array(triton.infer("intake", request_for(upload)).as_numpy("parcel")[0])
    assert unpack(parcel, bundle.manifest.geometry).shortlist == [b"dots", "Dürer".encode()]
    assert client.screen(upload).error is None
