"""The id by which a call can be found in the servers' logs."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

HEADER = "X-Request-Id"

_MAX_LENGTH = 64
_UNSAFE = re.compile(r"[^A-Za-z0-9._:=/+-]")  # Triton copies an id into its traces without escaping it
_chosen: ContextVar[str] = ContextVar("request_id", default="")


@contextmanager
def request_id(name: str = "") -> Iterator[str]:
    """Give the calls made in this block, by this thread or task, an id of your own, or else a new one."""
    name = tidy(name) or _new()
    before = _chosen.set(name)
    try:
        yield name
    finally:
        _chosen.reset(before)


def id_for_call() -> str:
    return _chosen.get() or _new()


def tidy(name: str) -> str:
    """Return an id as logs show it."""
    return _UNSAFE.sub("_", name[:_MAX_LENGTH])


def _new() -> str:
    return secrets.token_hex(8)
