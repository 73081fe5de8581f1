"""The uploads of one long iterable that have been sent and whose results have not been handed over."""

import asyncio
import concurrent.futures
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

from artunmasked_client.uploads import MAX_BYTES, Image, Upload, as_upload

Outcome = TypeVar("Outcome")
Pending = TypeVar("Pending", bound=asyncio.Task[Any] | concurrent.futures.Future[Any])


class Window(Generic[Pending]):
    """Calls in the order that they began, bounded in number and in bytes. Leaving it cancels what is left."""

    def __init__(self, start: Callable[[Upload], Pending], *, most: int, most_bytes: int) -> None:
        self._start: Callable[[Upload], Pending] = start
        self._most = most
        self._most_bytes = most_bytes
        self._calls: deque[tuple[Pending, int]] = deque()

    def __len__(self) -> int:
        return len(self._calls)

    def __enter__(self) -> "Window[Pending]":
        return self

    def __exit__(self, *_: object) -> None:
        while self._calls:
            call = self.pop()
            if not call.cancel() and not call.cancelled():
                call.exception()  # or asyncio logs the same failure once for every upload

    @property
    def oldest(self) -> Pending:
        """The call whose result is due next."""
        return self._calls[0][0]

    def pop(self) -> Pending:
        """Take out the oldest call."""
        return self._calls.popleft()[0]

    def admit(self, upload: Upload) -> bool:
        """Start an upload's call, unless the oldest must be handed over first: it is done, or there is no room.

        An empty window admits an upload of any size.
        """
        size = _size(upload)
        held = sum(size for _, size in self._calls)
        if self._calls and (self.oldest.done() or len(self) >= self._most or held + size > self._most_bytes):
            return False
        self._calls.append((self._start(upload), size))
        return True


def in_order(
    window: Window[concurrent.futures.Future[Outcome]], images: Iterable[Image | Upload], *, heat_maps: bool = False
) -> Iterator[Outcome]:
    """Pass images through a window, and yield their results in the same order."""
    with window:
        for image in images:
            upload = as_upload(image, heat_maps=heat_maps)
            while not window.admit(upload):
                yield window.pop().result()
        while window:
            yield window.pop().result()


def _size(upload: Upload) -> int:
    """Return how many bytes sending an upload will hold. A file that will be refused unread holds none."""
    try:
        size = len(upload.image) if isinstance(upload.image, bytes) else Path(upload.image).stat().st_size
    except (OSError, ValueError):
        return 0
    return size if size <= MAX_BYTES else 0
