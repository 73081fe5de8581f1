import asyncio
import io
import json

import psutil
import pytest
from PIL import Image
from tritonclient.grpc import InferenceServerException

from artunmasked import Screener
from artunmasked_client import AsyncClient, GalleryWork, ImageError, ServerError
from artunmasked_client.connection import bytes_input

WORK = "landscape-studio/2.jpg"


@pytest.fixture
def upload(uploads):
    return uploads / "landscape-2-repainted.png"


def test_the_server_gives_the_evidence_that_the_screener_does(client, bundle, gallery_path, upload):
    served = client.dossier(upload, GalleryWork(WORK))
    with Screener(gallery_path, bundle) as screener:
        local = screener.dossier(upload, GalleryWork(WORK))
    assert served.comparison.channels == pytest.approx(local.comparison.channels, abs=0.01)
    assert served.comparison.disposition == local.comparison.disposition == "refer"
    assert (served.exhibits, served.manifest.inputs) == (local.exhibits, local.manifest.inputs)
    assert upload.name in served.page


def test_the_async_client_has_the_same_calls(server, upload, uploads):
    async def ask():
        async with AsyncClient(server.address) as client:
            return await asyncio.gather(
                client.compare(upload, uploads / "new-abstract.jpg"),
                client.compare_candidates(uploads / "new-abstract.jpg", most=1),
                client.dossier(upload),
                client.picture(WORK),
            )

    pair, (nearest,), origin, picture = asyncio.run(ask())
    assert (pair.disposition, nearest.reference.artist, origin.comparison) == ("no_concern", "abstract-studio", None)
    assert Image.open(io.BytesIO(picture)).size == (512, 384)


def test_an_upload_overtakes_the_comparisons_that_were_sent_before_it(server, upload, uploads):
    (worker,) = [p for p in psutil.Process(server.pid).children(recursive=True) if "/compare/1/" in p.cmdline()[1]]
    assert worker.nice() > psutil.Process(server.pid).nice()

    async def ask():
        async with AsyncClient(server.address) as client:
            waiting = [asyncio.create_task(client.compare(upload, GalleryWork(WORK))) for _ in range(3)]
            await client.screen(uploads / "new-abstract.jpg")
            finished = sum(task.done() for task in waiting)
            await asyncio.gather(*waiting)
            return finished

    assert asyncio.run(ask()) < 3


def test_bad_requests_are_refused_with_their_cause(client, triton, upload):
    with pytest.raises(ImageError, match="the reference") as raised:
        client.compare(upload, b"not an image")
    assert raised.value.code == "not_an_image"
    with pytest.raises(ServerError, match="no work called nobody"):
        client.picture("nobody")
    image = bytes_input("IMAGE", upload.read_bytes())
    for inputs, cause in [([image], "has no reference"), ([bytes_input("QUESTION", b'{"most": 99}')], "cannot read")]:
        with pytest.raises(InferenceServerException, match=cause):
            triton.infer("compare", inputs)


def test_two_files_need_no_question(triton, upload, uploads):
    files = {"IMAGE": upload, "REFERENCE": uploads / "new-abstract.jpg"}
    answer = triton.infer("compare", [bytes_input(name, path.read_bytes()) for name, path in files.items()])
    assert json.loads(answer.as_numpy("RESULT").item())["disposition"] == "no_concern"
