"""An event loop on a thread of its own, through which blocking code runs coroutines."""

import asyncio
import queue
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
_Running = tuple[asyncio.AbstractEventLoop, asyncio.Event]


class BackgroundLoop:
    """Starts on first use, and stops when closed or forgotten."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stop: Callable[[], object] = lambda: None
        self._closed = False

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Start a coroutine. Cancelling the future cancels it."""
        with self._lock:
            if self._closed:
                work.close()
                raise RuntimeError("the client is closed")
            if self._loop is None:
                started: queue.SimpleQueue[_Running] = queue.SimpleQueue()
                threading.Thread(target=asyncio.run, args=[_idle(started)], name="artunmasked", daemon=True).start()
                self._loop, stop = started.get()
                self._stop = weakref.finalize(self, self._loop.call_soon_threadsafe, stop.set)
            return asyncio.run_coroutine_threadsafe(work, self._loop)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait for a coroutine, and cancel it if the wait is interrupted."""
        future = self.submit(work)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        """Cancel whatever is running, and let the thread end."""
        with self._lock:
            self._closed = True
            self._stop()


async def _idle(started: queue.SimpleQueue[_Running]) -> None:
    stop = asyncio.Event()
    started.put((asyncio.get_running_loop(), stop))
    await stop.wait()
