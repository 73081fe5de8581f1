"""Give back the shared memory that a large upload came through.

Triton grows a worker's region to fit the largest request, and never shrinks it. While a worker is answering,
Triton writes nothing there and the worker has its own copy of the request. So the pages that hold the upload,
and those that hold only zeros, can go back to the system, which supplies zeroed ones when they are next used.
"""

import errno
import mmap
import os
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

_MARK_BYTES = 64
_MOST_PLACES = 8  # the start of an earlier copy can be left over


def own_region() -> Path:
    """Return this worker's region, which Triton names in its second argument."""
    return Path("/dev/shm") / os.fsdecode(Path("/proc/self/cmdline").read_bytes().split(b"\0")[2]).lstrip("/")


def release(region: Path, upload: bytes) -> None:
    """Free a region's empty pages, and those that lie wholly inside its copy of `upload`."""
    page = mmap.PAGESIZE
    with region.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        needed = np.zeros(len(memory) // page, bool)
        # Only the written parts are read, since reading a hole would fill it.
        for start, end in list(_written(file.fileno(), len(needed) * page)):
            pages = slice(start // page, end // page)
            needed[pages] = np.frombuffer(memory, np.uint64, (end - start) // 8, start).reshape(-1, page // 8).any(1)
            if (copy := _find(memory, upload, start, end)) is not None:
                needed[-(-copy // page) : (copy + len(upload)) // page] = False
        for first, last in np.flatnonzero(np.diff(needed, prepend=True, append=True)).reshape(-1, 2):
            memory.madvise(mmap.MADV_REMOVE, first * page, (last - first) * page)


def _written(file: int, size: int) -> Iterator[tuple[int, int]]:
    end = 0
    while end < size:
        try:
            start = os.lseek(file, end, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:  # no data follows
                return
            raise
        end = min(os.lseek(file, start, os.SEEK_HOLE), size)
        yield start, end


def _find(memory: mmap.mmap, upload: bytes, start: int, end: int) -> int | None:
    length = struct.pack("<I", len(upload))  # as it precedes the bytes in a tensor
    for _ in range(_MOST_PLACES):
        found = memory.find(length + upload[:_MARK_BYTES], start, end)
        start = found + len(length)
        if found < 0 or start + len(upload) > end:
            break
        with memoryview(memory)[start : start + len(upload)] as there:
            if upload.startswith(there):
                return start
    return None
