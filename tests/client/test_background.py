import pytest

from artunmasked_client import BusyError, replicas

FULL = ("UNAVAILABLE", "artunmasked.busy: the server has no room for background work")


def test_only_a_background_client_outwaits_its_timeout(scripted, connect, monkeypatch):
    monkeypatch.setattr(replicas, "pauses", lambda: iter([0.6] * 9))
    scripted.script = [FULL] * 4
    with pytest.raises(BusyError):
        connect(scripted.address, timeout=1).screen(b"x")
    assert "BACKGROUND" not in scripted.inputs[-1]
    scripted.script = [FULL] * 2
    assert connect(scripted.address, timeout=1, background=True).screen(b"x").verdict == "real"
    assert scripted.inputs[-1]["BACKGROUND"] == b"\1"
