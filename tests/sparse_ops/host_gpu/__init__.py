"""Stands in for CuPy where there is no GPU. Its RawKernel compiles the CUDA source for the host, with gpu.h.

It offers only functions that CuPy 13 and 14 have, and like CuPy it refuses to mix its arrays with numpy's.
"""

import contextlib
import functools
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

_programs = tempfile.TemporaryDirectory()


class KernelError(Exception):
    pass


class ndarray(np.ndarray):
    device = contextlib.nullcontext()

    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)

    def get(self):
        return np.array(self)

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return _on_device(getattr(ufunc, method))(*inputs, **options)


def _unwrap(value):
    if type(value) is np.ndarray:
        raise TypeError("a host array was given to a device operation")
    if isinstance(value, tuple | list):
        return type(value)(map(_unwrap, value))
    return value.view(np.ndarray) if isinstance(value, ndarray) else value


def _on_device(function):
    def call(*arguments, **options):
        return asarray(function(*_unwrap(arguments), **{name: _unwrap(value) for name, value in options.items()}))

    return call


def asarray(values, dtype=None):
    return np.asarray(values, dtype).view(ndarray)


def asnumpy(array):
    return array.get()


def empty(shape, dtype):
    """Return garbage, as a GPU's allocator may."""
    return asarray(np.full(shape, 12345, dtype))


ascontiguousarray, concatenate, stack, zeros = map(
    _on_device, (np.ascontiguousarray, np.concatenate, np.stack, np.zeros)
)
argsort, broadcast_to, isin, where = map(_on_device, (np.argsort, np.broadcast_to, np.isin, np.where))
exp, maximum, minimum, searchsorted, sqrt = map(_on_device, (np.exp, np.maximum, np.minimum, np.searchsorted, np.sqrt))


@functools.cache
def _compile(source, options):
    names = re.findall(r"__global__ void (\w+)", source)
    cases = [f'if (!strcmp(words[1], "{name}")) return host::launch({name}, words[2], words[3]);' for name in names]
    program = Path(tempfile.mkdtemp(dir=_programs.name), "kernels")
    flags = ["-std=c++17", "-O1", "-ffp-contract=off", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE"]
    checks = ["-fsanitize=bounds,alignment", "-fno-sanitize-recover"]
    defines = [option for option in options if option.startswith("-D")]
    text = f'#include "gpu.h"\n#line 1\n{source}\nint main(int, char** words) {{ {" ".join(cases)} return 1; }}'
    command = ["g++", *flags, *checks, *defines, "-I", Path(__file__).parent, "-o", program, "-x", "c++", "-"]
    subprocess.run(command, input=text.encode(), check=True)
    return program


def _encode(argument):
    assert isinstance(argument, ndarray | np.generic), "a kernel takes device arrays and typed scalars"
    assert argument.flags.c_contiguous, "a kernel sees only the pointer"
    header = [isinstance(argument, ndarray), argument.dtype.kind == "f", argument.itemsize, argument.nbytes]
    return np.array(header, np.int64).tobytes() + argument.tobytes()


class RawKernel:
    def __init__(self, code, name, options):
        self._command, self._options = [_compile(code, options), name], options

    def __call__(self, grid, block, arguments):
        """Run the threads in two opposite orders, which must give the same bytes."""
        assert f"-DTHREADS={block[0]}" in self._options
        assert grid[0] > 0
        launch, outputs = b"".join(map(_encode, arguments)), set()
        for order in ("forward", "reversed"):
            run = subprocess.run([*self._command, str(grid[0]), order], input=launch, capture_output=True, timeout=120)
            if run.returncode:
                raise KernelError(run.stderr.decode() or f"illegal memory access (signal {-run.returncode})")
            outputs.add(run.stdout)
        if len(outputs) > 1:
            raise KernelError("a race: the result depends on the order of the threads")
        output = outputs.pop()
        for array in (each for each in arguments if isinstance(each, ndarray)):
            written, output = output[: array.nbytes], output[array.nbytes :]
            if written != array.tobytes():
                array[...] = np.frombuffer(written, array.dtype).reshape(array.shape)
