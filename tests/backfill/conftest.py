import os

import pytest

from artunmasked.backfill import storage

pytest.importorskip("ray")


@pytest.fixture
def s3(monkeypatch, tmp_path):
    """A client for a mock of S3 on loopback, which the product finds through the environment. Its bucket is `art`."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in {
        "ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "ACCESS_KEY_ID": "dummy",
        "SECRET_ACCESS_KEY": "dummy",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(tmp_path / "absent"),
        "SHARED_CREDENTIALS_FILE": str(tmp_path / "absent"),
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    storage._client.cache_clear()
    client = storage._client()
    client.create_bucket(Bucket="art")
    yield client
    for each in client.list_objects_v2(Bucket="art").get("Contents", ()):  # the mock keeps them for the whole process
        client.delete_object(Bucket="art", Key=each["Key"])
    storage._client.cache_clear()
    server.stop()
