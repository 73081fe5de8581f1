"""The images' health check, against a real server."""

import subprocess
import sys
from pathlib import Path

from artunmasked.serving.ports import free_port

SCRIPT = Path(__file__).parents[2] / "docker/healthcheck.py"


def test_the_health_check_passes_only_where_a_server_screens(server):
    for address, status in ((server.http_url, 0), (f"http://127.0.0.1:{free_port()}", 1)):
        done = subprocess.run([sys.executable, SCRIPT, address], capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False)
