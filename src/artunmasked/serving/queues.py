"""Triton's own metrics, and in them the length of each queue."""

import http.client
import re

_PENDING = re.compile(r'^nv_inference_pending_request_count\{.*?model="(\w+)".*\} (\S+)$', re.MULTILINE)


class Queues:
    """A connection to Triton's private metrics port, for one thread."""

    def __init__(self, address: str) -> None:
        self._connection = http.client.HTTPConnection(address, timeout=1)

    def metrics(self) -> str:
        """Return them in Prometheus's format, or nothing if Triton does not answer."""
        try:
            self._connection.request("GET", "/metrics")
            return self._connection.getresponse().read().decode()
        except (OSError, http.client.HTTPException):
            self.close()  # the next request connects again
            return ""

    def lengths(self) -> dict[str, float]:
        return {model: float(count) for model, count in _PENDING.findall(self.metrics())}

    def close(self) -> None:
        self._connection.close()
