import importlib.util

import pytest
from tritonclient.grpc import InferenceServerClient

from artunmasked_client import Client


@pytest.fixture(scope="session")
def triton_installed():
    if importlib.util.find_spec("pytriton") is None:
        pytest.skip("needs the `server` extra")


@pytest.fixture(scope="session")
def server(triton_installed, bundle, gallery_path):
    from artunmasked.serving.server import Server

    with Server(bundle, gallery_path) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as opened:
        yield opened


@pytest.fixture
def triton(server):
    """Triton's own client, with nothing of ours in the way."""
    with InferenceServerClient(server.address, channel_args=[("grpc.enable_http_proxy", 0)]) as opened:
        yield opened


@pytest.fixture(scope="session")
def painting(paintings):
    """One of the gallery's own files. Its folder is its artist."""
    return min(paintings.glob("*/*.jpg"))
