import pytest

from artunmasked_client import Upload
from artunmasked_client.uploads import as_upload


@pytest.mark.parametrize(
    ("own", "given", "expected"), [("ann", None, "ann"), ("ann", "bob", "bob"), ("ann", "", None), ("", None, None)]
)
def test_a_calls_uploader_replaces_the_uploads(own, given, expected):
    upload = Upload(b"x", uploader=own, source="a")
    assert as_upload(upload, uploader=given) == Upload(b"x", uploader=expected, source="a")


def test_heat_maps_are_asked_for_by_the_call_or_the_upload(scripted, connect):
    client = connect(scripted.address, window=1)
    client.screen(b"x")
    client.screen(b"x", heat_maps=True)
    list(client.screen_many([b"x", Upload(b"x", heat_maps=True)]))
    list(client.screen_many([b"x"], heat_maps=True))
    assert [inputs.get("HEAT_MAPS") for inputs in scripted.inputs] == [None, b"\1", None, b"\1", b"\1"]
