import dataclasses
import shutil
from contextlib import ExitStack

import pytest
import urllib3

from api.calls import READ, WRITE, Http
from artunmasked.gallery import Gallery, copy
from artunmasked_client import Client, RemoteGallery


@pytest.fixture(scope="package")
def live(bundle, gallery_path, postgresql):
    """A server with both tokens, whose gallery is the paintings, on PostgreSQL."""
    pytest.importorskip("pytriton", reason="needs the `server` extra")
    from artunmasked.evidence.cases.store import CaseStore
    from artunmasked.serving.server import Server
    from artunmasked.serving.tokens import Tokens

    url = postgresql.new_database()
    with Gallery.open(gallery_path) as gallery:
        copy(gallery, url)
    with CaseStore(url) as cases, Server(bundle, url, tokens=Tokens(READ, WRITE), cases=cases) as server:
        server.gallery_url = url
        yield server


@pytest.fixture
def another_api(live, bundle, gallery_path, tmp_path):
    """Start an HTTP API beside the server's, on a gallery of its own, and return its URL."""
    from artunmasked.api.service import http_api
    from artunmasked.evidence.cases.store import CaseStore
    from artunmasked.serving.ports import free_port
    from artunmasked.serving.tokens import Tokens

    def start(**tokens):
        endpoint = dataclasses.replace(live.endpoint, port=free_port(), tokens=Tokens(**tokens))
        gallery, cases = shutil.copytree(gallery_path, tmp_path / "gallery"), CaseStore(tmp_path / "cases")
        options = {"fingerprint": bundle.manifest.fingerprint, "gallery": gallery, "cases": cases}
        stack.enter_context(http_api(endpoint, triton=live.endpoint, monitor=live.monitor, **options))
        return endpoint.url(2)

    with ExitStack() as stack:
        yield start


@pytest.fixture
def http(live):
    with urllib3.PoolManager(retries=False) as pool:
        yield Http(pool, live.http_url)


@pytest.fixture
def remote(live):
    """The gallery, from which whatever a test enrols is removed again."""
    with RemoteGallery(live.address, token=WRITE) as gallery:
        before = {work.id for work in gallery.works()}
        yield gallery
        gallery.remove({work.id for work in gallery.works()} - before)


@pytest.fixture
def client(live):
    with Client(live.address, token=READ) as opened:
        yield opened


@pytest.fixture(scope="session")
def painting(paintings):
    """One of the gallery's own files. Its folder is its artist."""
    return min(paintings.glob("*/*.jpg"))


@pytest.fixture(scope="session")
def new_work(uploads):
    """A picture that is like none in the gallery."""
    return uploads / "new-landscape.jpg"
