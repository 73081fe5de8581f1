import pytest
from msgspec.structs import replace

from artunmasked import Screener
from artunmasked.policy_file import PolicyError, write_policy
from artunmasked_client import Client

pytestmark = pytest.mark.usefixtures("triton_installed")


def test_workers_follow_the_policy_that_was_checked(bundle, painting, tmp_path):
    from artunmasked.serving.server import Server

    path, shipped = tmp_path / "policy.json", bundle.manifest.policy
    write_policy(path, bundle, replace(shipped, detection=replace(shipped.detection, human_below=0, ai_from=0)), {})
    with Screener(bundle=bundle, policy=path) as screener:
        expected = screener.screen(painting)
    server = Server(bundle, policy=path)

    path.write_text("spoilt")
    with pytest.raises(PolicyError):
        Server(bundle, policy=path)
    with server, Client(server.address) as client:
        assert client.screen(painting) == expected
    assert expected.verdict == "ai_generated"
