"""Give back the memory that decoding a large image has freed, which glibc would keep for the next one."""

import ctypes

import psutil

_SLACK_BYTES = 128 * 2**20  # more than ordinary uploads use, so that they keep their pages


class Heap:
    """This process's heap, and how large it was before any upload."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._lean = self._process.memory_info().rss

    def trim(self) -> None:
        """Return free pages to the system, if the process has swollen."""
        if self._process.memory_info().rss > self._lean + _SLACK_BYTES:
            ctypes.CDLL(None).malloc_trim(0)
