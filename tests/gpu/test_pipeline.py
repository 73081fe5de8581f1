"""The stages with the device cuda. The networks run on the CPU here; search and the kernels go through `cupy`."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from artunmasked import Screener
from artunmasked.gallery.entries import Entries
from artunmasked.gallery.vectors import VectorIndex
from artunmasked.runtime import tuning
from artunmasked.runtime.engines import FULL_PRECISION
from artunmasked.runtime.gathering import gathered


def test_the_pipeline_calls_the_kernels_and_agrees_with_the_cpu(cupy, bundle, gallery_path, uploads, monkeypatch):
    launched, launch = set(), cupy.RawKernel.__call__
    monkeypatch.setattr(
        cupy.RawKernel, "__call__", lambda self, *rest: launched.add(self._command[1]) or launch(self, *rest)
    )
    monkeypatch.setattr(
        tuning, "choose_gpu_engines", lambda *_: dict.fromkeys(bundle.manifest.networks, FULL_PRECISION)
    )
    files = [*uploads.glob("*-resized.*"), *uploads.glob("*-repainted.*")]
    answers = {}
    for device, engine in (("cpu", FULL_PRECISION), ("cuda", "auto")):
        assert not launched
        with Screener(gallery_path, bundle, device=device, engine=engine) as screener:
            answers[device] = list(screener.screen_many(files)), screener.attribute(files)
            assert (type(screener._gallery._catalogue._loaded().index).__name__ == "GpuIndex") == (device == "cuda")
    assert launched == {"aligned_cosines", "score_artists", "lowest_scores", "explain_artists"}
    assert answers["cuda"][1] == answers["cpu"][1]
    assert [result.verdict for result in answers["cuda"][0]] == ["copy", "imitation"]
    for ours, theirs in zip(answers["cuda"][0], answers["cpu"][0], strict=True):
        assert [(match.work, match.score) for match in ours.matches] == [(it.work, it.score) for it in theirs.matches]
        assert ours.matches[0].patches.mean == pytest.approx(theirs.matches[0].patches.mean, abs=1e-3)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    steps=st.lists(st.tuples(st.integers(0, 9), st.lists(st.integers(0, 40), max_size=12)), max_size=6),
    count=st.integers(1, 12),
    apart=st.none() | st.lists(st.integers(-2, 3), min_size=1, max_size=3),
    among=st.none() | st.lists(st.integers(-2, 3), max_size=3),
)
def test_search_on_the_gpu_finds_what_exact_search_does(cupy, monkeypatch, steps, count, apart, among):
    from artunmasked.gallery import gpu_vectors

    monkeypatch.setattr(gpu_vectors, "_ROWS_A_PART", 8)
    random, indexes, last = np.random.default_rng(0), [gpu_vectors.GpuIndex(), VectorIndex()], 0
    for added, removed in steps:
        new = Entries(last + np.arange(added), random.integers(-2, 3, added), random.random((added, 6), np.float32))
        indexes = [index.without(np.array(removed, np.int64)).extended(new) for index in indexes]
        last += added
    query = random.standard_normal(6, np.float32)
    ours, exact = ((index.size, index.nearest(query, count, apart=apart, among=among)) for index in indexes)
    assert ours == exact


def test_waiting_rows_share_a_batch_and_each_caller_gets_its_own():
    sizes, release = [], threading.Event()

    def double(batch):
        release.wait()
        sizes.append(len(batch["x"]))
        return {"y": 2 * batch["x"]}

    network = gathered(double, most=4)
    batches = [np.arange(rows) + 100 * caller for caller, rows in enumerate([1, 1, 1, 1, 1, 1, 9, 2])]
    with ThreadPoolExecutor(len(batches)) as pool:
        answers = [pool.submit(network, {"x": batch}) for batch in batches]
        while not all(answer.running() for answer in answers):
            release.wait(0.01)
        release.set()
    for batch, answer in zip(batches, answers, strict=True):
        np.testing.assert_array_equal(answer.result()["y"], 2 * batch)
    assert (sum(sizes), max(sizes)) == (17, 4)
    assert len(sizes) < 10


def test_a_failed_batch_reaches_its_caller_and_the_next_one_runs():
    network = gathered(lambda batch: {"y": np.array([1 // int(batch["x"][0])])})
    with pytest.raises(ZeroDivisionError):
        network({"x": np.zeros(1)})
    assert network({"x": np.ones(1)})["y"] == 1
