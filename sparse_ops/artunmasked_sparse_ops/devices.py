"""Choose between numpy and CuPy by where the arrays are, and launch kernels."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np

THREADS = 128  # in a block of any kernel
# Without contraction a kernel rounds as numpy does, so the two break ties alike.
NVRTC_OPTIONS = ("--std=c++17", "--fmad=false", f"-DTHREADS={THREADS}")

_SCALARS: dict[type, Any] = {int: np.int64, float: np.float64}


@contextlib.contextmanager
def library_for(*arrays: Any) -> Iterator[Any]:
    """Yield CuPy, with their GPU made current, if any of the arrays is on one. Otherwise yield numpy."""
    cupy = sys.modules.get("cupy")  # nobody holds one of its arrays without having imported it
    if cupy and (devices := [array.device for array in arrays if isinstance(array, cupy.ndarray)]):
        with devices[0]:
            yield cupy
    else:
        yield np


def kernel_source(file: str) -> str:
    return files("artunmasked_sparse_ops").joinpath(file).read_text("utf-8")


@functools.cache
def _kernel(cupy: Any, file: str, name: str) -> Any:
    return cupy.RawKernel(kernel_source(file), name, options=NVRTC_OPTIONS)


def launch(cupy: Any, file: str, name: str, blocks: int, *arguments: object) -> None:
    """Run a kernel. A Python int goes as a `long long`, and a float as a `double`."""
    typed = [_SCALARS[type(each)](each) if type(each) in _SCALARS else each for each in arguments]
    if blocks:
        _kernel(cupy, file, name)((blocks,), (THREADS,), tuple(typed))
