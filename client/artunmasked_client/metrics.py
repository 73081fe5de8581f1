"""The clients' metrics, in prometheus-client's default registry."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import Gauge, Histogram

from artunmasked_client.errors import ArtUnmaskedError

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.4, 0.6, 1, 1.5, 2.5, 5, 10, 20, 40, 120)

CALLS = Histogram(
    "artunmasked_client_call_seconds", "Calls, with their retries.", ["model", "outcome"], buckets=SECONDS
)
ATTEMPTS = Histogram(
    "artunmasked_client_attempt_seconds", "Attempts on one replica.", ["replica", "outcome"], buckets=SECONDS
)
IN_FLIGHT = Gauge(
    "artunmasked_client_in_flight", "Attempts that await an answer.", ["replica"], multiprocess_mode="livesum"
)


@contextmanager
def timed(histogram: Histogram, subject: str) -> Iterator[None]:
    """Record a block's time, under `ok`, its error's code or `cancelled`."""
    start, outcome = time.monotonic(), "cancelled"
    try:
        yield
        outcome = "ok"
    except ArtUnmaskedError as error:
        outcome = error.code
        raise
    finally:
        histogram.labels(subject, outcome).observe(time.monotonic() - start)
