"""`artunmasked serve` in a process of its own, seen from outside."""

import contextlib
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import psutil
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from artunmasked.serving.ports import free_port


class Replica:
    """It can be started again on the same port. Its log is made at the default level, and thrown away."""

    def __init__(self, *options: str | Path, environment: Mapping[str, str] | None = None) -> None:
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._command = [sys.executable, "-m", "artunmasked", "serve", "--port", str(self.port), *map(str, options)]
        self._environment = environment

    def start(self) -> None:
        self.process = subprocess.Popen(
            self._command, env=self._environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        if not self.process.stdout.readline():
            raise SystemExit(f"this did not start: {' '.join(self._command)}")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def __enter__(self) -> "Replica":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def processes(self) -> list[psutil.Process]:
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())

    def megabytes(self) -> int:
        """PSS, which counts a shared page once."""
        return sum(process.memory_full_info().pss for process in self.processes()) // 10**6

    def is_ready(self) -> bool:
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", f"http://127.0.0.1:{self.port + 2}/v1/ready", retries=False).status == 200
        return False

    def counts(self, name: str, label: str) -> dict[str, int]:
        """Return a counter's values that are above zero, by one label."""
        text = urllib3.request("GET", f"http://127.0.0.1:{self.port + 1}/metrics").data.decode()
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return {each.labels[label]: int(each.value) for each in samples if each.name == name and each.value}
