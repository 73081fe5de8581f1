"""The GPU path, without a GPU. CuPy's place is taken by the host's model of it, which runs the real kernel source."""

import shutil
import sys

import pytest

from artunmasked import gallery
from sparse_ops import host_gpu


@pytest.fixture
def cupy(monkeypatch):
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("needs Linux and g++")
    monkeypatch.setitem(sys.modules, "cupy", host_gpu)
    yield host_gpu
    for name in ("artunmasked_sparse_ops.tagmatch_gpu", "artunmasked.gallery.gpu_vectors"):
        sys.modules.pop(name, None)
    vars(gallery).pop("gpu_vectors", None)


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setitem(sys.modules, "cupy", None)
