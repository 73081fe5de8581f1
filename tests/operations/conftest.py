"""Real servers with stand-in networks, which start and screen in a fraction of the time."""

import pytest
import trustme
import urllib3

from artunmasked import load_encoder
from artunmasked.gallery import Gallery, NewWork, index_works
from artunmasked_client import Client
from operations.calls import READ
from stand_ins import ENGINE, stand_in_bundle

pytest.importorskip("pytriton", reason="needs the `server` extra")
HOST = "127.0.0.2"


@pytest.fixture(scope="package")
def light(bundle, tmp_path_factory):
    return stand_in_bundle(bundle, tmp_path_factory.mktemp("light") / "bundle", seed=1)


@pytest.fixture(scope="package")
def works(paintings):
    return sorted(paintings.glob("*/*.jpg"))[:3]


@pytest.fixture(scope="package")
def light_gallery(light, works, tmp_path_factory):
    path = tmp_path_factory.mktemp("light") / "gallery"
    with Gallery.open(path, fingerprint=light.manifest.fingerprint, create=True) as gallery:
        list(index_works(gallery, load_encoder(light, engine=ENGINE), [NewWork(str(w), "ada", w) for w in works]))
    return path


@pytest.fixture(scope="package")
def pems(tmp_path_factory):
    """A folder with an authority's `ca.pem`, and the `cert.pem` and `key.pem` that it issued."""
    folder, authority = tmp_path_factory.mktemp("pems"), trustme.CA()
    issued = authority.issue_cert("*.art.example", HOST)
    for name, blob in (
        ("ca", authority.cert_pem),
        ("cert", issued.cert_chain_pems[0]),
        ("key", issued.private_key_pem),
    ):
        blob.write_to_path(folder / f"{name}.pem")
    return folder


@pytest.fixture(scope="package")
def guarded(light, light_gallery, pems):
    """A server on another address than the usual, with a token and TLS."""
    from artunmasked.serving.certificate import Certificate
    from artunmasked.serving.server import Server
    from artunmasked.serving.tokens import Tokens

    access = {
        "host": HOST,
        "tokens": Tokens(READ),
        "certificate": Certificate.read(pems / "cert.pem", pems / "key.pem"),
    }
    with Server(light, light_gallery, engine=ENGINE, max_waiting=8, **access) as server:
        yield server


@pytest.fixture
def client(guarded, pems):
    with Client(guarded.address, token=READ, ca=pems / "ca.pem", retries=0) as opened:
        yield opened


@pytest.fixture
def https(pems):
    with urllib3.PoolManager(ca_certs=str(pems / "ca.pem"), retries=False) as pool:
        yield pool
