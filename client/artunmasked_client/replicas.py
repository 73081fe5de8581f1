"""Which replica to call next, and for how long to keep trying them."""

import math
import random
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from artunmasked_client import metrics
from artunmasked_client.errors import ArtUnmaskedError, BusyError, DeadlineError, UnreachableError

Refusal = BusyError | UnreachableError

_FIRST_PAUSE = 0.1  # seconds
_LONGEST_PAUSE = 2.0
_REST_SECONDS = 1.0  # a replica that has refused is the last resort for this long
_RESTART_SECONDS = 30.0


def pauses() -> Iterator[float]:
    """Yield the waits between attempts: doubling, and jittered so that refused callers do not return together."""
    longest = _FIRST_PAUSE
    while True:
        yield random.uniform(longest / 2, longest)
        longest = min(2 * longest, _LONGEST_PAUSE)


class Replica:
    """What a client has seen of one server."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._in_flight: set[object] = set()  # unlike a count, safe between threads
        self._rank = random.random()
        self._refused_at = -math.inf
        self._expected_until = -math.inf  # for ever, while it answers

    @property
    def may_be_restarting(self) -> bool:
        """Whether it has answered this client, and has not been silent for longer than a restart takes."""
        return time.monotonic() < self._expected_until

    def burden(self) -> tuple[bool, int, float]:
        """The replica with the least is tried first."""
        return time.monotonic() < self._refused_at + _REST_SECONDS, len(self._in_flight), random.random()

    def seniority(self) -> tuple[float, float]:
        """An order that changes only when a replica refuses."""
        return self._refused_at, self._rank

    @contextmanager
    def attempt(self) -> Iterator[None]:
        self._in_flight.add(call := object())
        try:
            with (
                metrics.IN_FLIGHT.labels(self.address).track_inprogress(),
                metrics.timed(metrics.ATTEMPTS, self.address),
            ):
                yield
            self._expected_until = math.inf
        except ArtUnmaskedError as error:
            if isinstance(error, Refusal | DeadlineError):
                self._refused_at = time.monotonic()
            if isinstance(error, UnreachableError):
                self._expected_until = min(self._expected_until, time.monotonic() + _RESTART_SECONDS)
            elif not isinstance(error, DeadlineError):
                self._expected_until = math.inf
            raise
        finally:
            self._in_flight.discard(call)


class Attempts:
    """One call's rounds. In a round each replica is tried in turn, with no pause, until one answers."""

    def __init__(self, replicas: Iterable[Replica], timeout: float, retries: int, *, patient: bool = False) -> None:
        """For a `patient` call, time spent waiting for a busy server does not count."""
        self._replicas, self._timeout, self._patient = list(replicas), timeout, patient
        self._deadline = time.monotonic() + timeout
        self._once, self._retries = retries == 0, retries
        self._pauses = pauses()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def round(self, *, spread: bool = True) -> list[Replica]:
        return sorted(self._replicas, key=Replica.burden if spread else Replica.seniority)

    def pause_after(self, refusals: list[Refusal]) -> float:
        """Return the seconds to wait before another round, or raise the most hopeful of this one's refusals."""
        refusals.sort(key=lambda one: 2 if isinstance(one, BusyError) else one.retryable)
        if (pause := self._pause_after(refusals[-1])) is None:
            raise refusals.pop()  # under no name, or a cycle through its traceback would keep the upload in memory
        return pause

    def _pause_after(self, refusal: Refusal) -> float | None:
        pause = next(self._pauses)
        # A busy server is making progress, so only the deadline ends the wait for it.
        if isinstance(refusal, BusyError):
            if self._patient:
                self._deadline = time.monotonic() + pause + self._timeout
        elif not refusal.retryable:
            return None
        elif not any(replica.may_be_restarting for replica in self._replicas):
            self._retries -= 1
        return None if self._once or self._retries < 0 or pause >= self.seconds_left else pause
