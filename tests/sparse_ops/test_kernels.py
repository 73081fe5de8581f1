"""The CUDA kernels, compiled by NVRTC for real GPUs, and run on the host through the package's own launch code."""

import ctypes
import shutil
import subprocess
import sys
from importlib.resources import files
from unittest.mock import patch

import numpy as np
import pytest

import artunmasked_sparse_ops as ops
from artunmasked_sparse_ops.devices import NVRTC_OPTIONS, THREADS, kernel_source, launch
from sparse_ops import host_gpu

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="NVRTC and the host's GPU are set up for Linux")

SOURCES = sorted(file.name for file in files(ops).iterdir() if file.name.endswith(".cu"))


@pytest.fixture
def cupy(monkeypatch):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    monkeypatch.setitem(sys.modules, "cupy", host_gpu)
    yield host_gpu
    sys.modules.pop("artunmasked_sparse_ops.tagmatch_gpu", None)


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90"])
@pytest.mark.parametrize("file", SOURCES)
def test_nvrtc_compiles_every_kernel_without_a_warning(file, architecture):
    nvrtc = ctypes.CDLL(str(files("nvidia.cuda_nvrtc") / "lib" / "libnvrtc.so.12"))
    options = [*NVRTC_OPTIONS, f"-arch={architecture}", f"-I{files('nvidia.cuda_runtime') / 'include'}"]
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), kernel_source(file).encode(), file.encode(), 0, None, None)
    status = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*map(str.encode, options))
    )

    def fetch(part):
        getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size))
        getattr(nvrtc, f"nvrtcGet{part}")(program, buffer := ctypes.create_string_buffer(size.value))
        return buffer.value

    assert (status, fetch("ProgramLog").decode()) == (0, "")
    assert fetch("CUBIN").startswith(b"\x7fELF")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def tokens(rng, *shape):
    values = rng.normal(size=shape)
    return (values / np.linalg.norm(values, axis=-1, keepdims=True)).astype(np.float16)


def assert_summaries_agree(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours.get(), theirs, atol=2e-6)


@pytest.mark.parametrize(
    ("reduce", "query", "reference"),
    [
        (ops.aligned_cosines, (3, 197, 384), (3, 197, 384)),
        (ops.aligned_cosines, (1, 33, 13), (3, 33, 13)),
        (ops.aligned_cosines, (3, 1, 72), (1, 1, 72)),
        (ops.aligned_cosines, (3, 0, 8), (3, 0, 8)),
        (ops.aligned_cosines, (0, 5, 8), (0, 5, 8)),
        (ops.best_match_cosines, (2, 133, 40), (2, 67, 40)),
        (ops.best_match_cosines, (1, 33, 13), (3, 9, 13)),
        (ops.best_match_cosines, (3, 17, 8), (1, 1, 8)),  # half of these are below the padding's cosine of 0
        (ops.best_match_cosines, (3, 0, 8), (3, 5, 8)),
    ],
)
def test_patch_kernels_agree_with_the_cpu(cupy, reduce, query, reference):
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 3, (max(query[0], reference[0]), query[1])).astype(np.float32)
    weights[:1] = 0
    arrays = tokens(rng, *query), tokens(rng, *reference), weights
    assert_summaries_agree(reduce(*map(cupy.asarray, arrays)), reduce(*arrays))


@pytest.mark.parametrize("reduce", [ops.aligned_cosines, ops.best_match_cosines])
def test_patch_kernels_take_views_other_types_and_host_arrays(cupy, reduce):
    rng = np.random.default_rng(0)
    query, reference, weights = tokens(rng, 2, 5, 16), tokens(rng, 2, 10, 16), np.ones((1, 5), bool)
    expected = reduce(query, reference[:, ::2], weights)
    off_boundary = cupy.asarray(np.append(np.float16(0), query))[1:].reshape(query.shape)
    assert_summaries_agree(reduce(off_boundary, cupy.asarray(reference)[:, ::2], weights), expected)
    assert_summaries_agree(reduce(query, cupy.asarray(reference[:, ::2], np.float32), weights), expected)


def test_mutual_matches_take_device_arrays(cupy):
    rng = np.random.default_rng(0)
    query, reference = tokens(rng, 1, 5, 16), tokens(rng, 2, 7, 16)
    found = ops.soft_mutual_matches(query, cupy.asarray(reference), 0.05)
    np.testing.assert_allclose(found.get(), ops.soft_mutual_matches(query, reference, 0.05), equal_nan=False)


@pytest.mark.parametrize(
    ("artists", "rule"),
    [
        (2 * THREADS + 5, ops.Rule()),
        (THREADS, ops.PAPER_RULE),
        (45, ops.Rule(weight=1, rarity="share", k=3, min_shared=2)),
        (45, ops.Rule(weight=0, k=1)),
        (3, ops.Rule(k=12)),
        (0, ops.Rule()),
    ],
)
def test_tagmatch_kernels_equal_the_cpu_to_the_bit(cupy, artists, rule):
    rng = np.random.default_rng(0)
    gallery = [rng.integers(0, 14, (size, 6)) for size in rng.integers(0, 14, 100)]
    matrix = ops.assemble([ops.count_signature(gallery[artist % 100]) for artist in range(artists)])  # with ties
    works = rng.integers(0, 16, (40, 7)), np.empty((0, 1), int), rng.integers(0, 14, (6, 6)), np.full((3, 1), 99)
    sets = [*map(ops.count_signature, works)]
    assert len(sets[0].codes) > THREADS
    chosen = rng.integers(ops.NONE, artists, (len(sets), 2), np.int32)

    def results(matrix):
        ranking = ops.top_artists(matrix, sets, rule, top=4)
        return ops.score_artists(matrix, sets, rule), *ranking, *ops.explain_artists(matrix, sets, rule, chosen)

    for found, expected in zip(results(matrix.to(cupy.asarray)), results(matrix), strict=True):
        np.testing.assert_array_equal(found.get(), expected, strict=True)


FAULTS = """
extern "C" __global__ void faulty(long long fault, float* out) {
    __shared__ float cells[THREADS];
    const int thread = threadIdx.x;
    cells[thread + (fault == 1)] = thread;
    if (fault != 2 && (fault != 3 || thread < 32)) __syncthreads();
    if (fault == 4 && thread % 2) return;
    out[thread + (fault == 5) - (fault == 6)] = __shfl_xor_sync(0xffffffff, cells[THREADS - 1 - thread], 1);
}
"""


def test_the_host_gpu_runs_a_sound_kernel_and_catches_faults(cupy):
    def run(fault, dtype=np.float32):
        with patch("artunmasked_sparse_ops.devices.kernel_source", return_value=FAULTS):
            launch(cupy, "faults.cu", "faulty", 1, fault, out := cupy.empty(THREADS, dtype))
        return out.get().tolist()

    assert run(0) == [THREADS - 1 - (thread ^ 1) for thread in range(THREADS)]
    for fault, message in enumerate(["out of bounds", "race", "diverged", "diverged", "illegal", "illegal"], start=1):
        with pytest.raises(cupy.KernelError, match=message):
            run(fault)
    with pytest.raises(cupy.KernelError, match="type"):
        run(0, np.int32)


def test_host_arrays_need_no_cupy(tmp_path):
    (tmp_path / "cupy.py").write_text("raise SystemExit('CuPy was imported')")
    script = """
import numpy as np, artunmasked_sparse_ops as ops
ops.aligned_cosines(np.ones((1, 1, 1), "f"), np.ones((1, 1, 1), "f"), np.ones((1, 1), "f"))
ops.top_artists(ops.assemble([]), [], ops.Rule())
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
