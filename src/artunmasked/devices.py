"""Where the work is done: on the CPU, or on the first GPU that CUDA shows."""

from typing import Any, Literal, TypeVar, cast, get_args

import numpy as np
from numpy.typing import NDArray

from artunmasked_client import ArtUnmaskedError
from artunmasked_sparse_ops.devices import library_for

Device = Literal["cpu", "cuda"]
Array = TypeVar("Array", bound=NDArray[Any])


class DeviceError(ArtUnmaskedError):
    """The device that was asked for cannot be used. Nothing runs on another in its place."""

    code = "device"


def check_device(device: Device) -> None:
    """Raise `DeviceError` unless arrays can be computed with on the device."""
    if device not in get_args(Device):
        raise DeviceError(f"there is no device {device!r}: choose cpu or cuda, and a GPU with CUDA_VISIBLE_DEVICES")
    if device == "cpu":
        return
    try:
        ones = to_device(np.ones((2, 2), np.float32), device)
        to_host(ones @ ones + 1)  # CuPy loads cuBLAS and its compiler only when they are first needed
    except Exception as error:  # a missing package, driver, library and card each raise their own kind
        cause = " ".join(str(error).split())
        raise DeviceError(
            f"the device cuda cannot be used ({cause}). It needs an NVIDIA GPU, CUDA 13 and ArtUnmasked's `gpu` extra"
        ) from error


def to_device(array: Array, device: Device) -> Array:
    """Return an array that is on the device, which makes `artunmasked_sparse_ops` compute there."""
    if device == "cpu":
        return array
    import cupy

    return cast(Array, cupy.asarray(array))


def to_host(array: Array) -> Array:
    """Return a numpy array, wherever the given one is."""
    with library_for(array) as library:
        return array if library is np else cast(Array, library.asnumpy(array))
