"""How many uploads are waiting anywhere in the server, so that intake can refuse more.

Triton's own bound, `max_queue_size`, cannot be used. A batcher with any queue policy is not woken when its model
falls idle, and sleeps for up to half a second with work waiting (seen in 2.51). One bound at the door is also
kinder: no upload is refused after work has been spent on it.
"""

import math
import time

from artunmasked.runtime.network import NETWORKS
from artunmasked.serving.queues import Queues

_FRESH_SECONDS = 0.1


class Backlog:
    """Reads the length of every queue from the server's own metrics. Given `of`, only that model's counts."""

    def __init__(self, metrics_address: str, most: int, *, of: str | None = None) -> None:
        self._queues = Queues(metrics_address)
        self._most, self._of = most, of
        self._had_room_at = -math.inf

    def is_full(self) -> bool:
        """Return whether as many uploads wait as may. That there was room is believed for a moment."""
        if time.monotonic() - self._had_room_at < _FRESH_SECONDS:
            return False
        if self._waiting() >= self._most:
            return True
        self._had_room_at = time.monotonic()
        return False

    def _waiting(self) -> float:
        pending = self._queues.lengths()  # none if Triton gives no metrics, and screening goes on
        if self._of is not None:
            return pending.get(self._of, 0)
        # An upload waits for the networks side by side, and is counted once.
        steps = sum(pending.get(name, 0) for name in ("intake", "decide", "attribute"))
        return steps + max(pending.get(name, 0) for name in NETWORKS)
