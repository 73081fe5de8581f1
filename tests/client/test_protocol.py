import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from artunmasked_client import Failure, ImageError
from artunmasked_client.protocol import failure_in, status_message


@given(st.text(max_size=200))
def test_an_error_survives_the_status_message(message):
    sent = "in ensemble 'screen', " + status_message(ImageError("not_an_image", message))
    assert failure_in(sent) == Failure(code="not_an_image", message=message)


def test_any_message_fits_in_a_header():
    assert len(status_message(ImageError("corrupt", "\udcff" + "画" * 10_000)).encode()) <= 2000


def test_the_types_come_without_grpc_and_the_client_without_the_other_packages():
    script = """
import sys, artunmasked_client
assert "grpc" not in sys.modules
artunmasked_client.Client
assert {name.partition(".")[0] for name in sys.modules if name.startswith("artunmasked")} == {"artunmasked_client"}
"""
    subprocess.run([sys.executable, "-c", script], check=True)
