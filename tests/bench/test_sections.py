"""Each section at its smallest. Nothing here depends on how long anything takes."""

import asyncio
from dataclasses import replace

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from artunmasked.bench import features, floor, galleries, inputs, interfaces, load, models, pipeline
from artunmasked.bench.pictures import Pictures
from artunmasked.bench.plots import draw
from artunmasked.bench.stand import answered
from artunmasked.bench.timing import BenchError
from artunmasked_client import BusyError, DeadlineError
from artunmasked_export.networks.vit import ViTShape
from artunmasked_export.yardsticks import Yardstick
from stands import small_stand


@pytest.fixture(scope="module")
def stand(bundle, samples, gallery_path, tmp_path_factory):
    with small_stand(bundle, samples, gallery_path, tmp_path_factory.mktemp("scratch")) as made:
        yield made


def test_a_yardstick_runs_on_every_engine_and_its_arithmetic_is_counted(stand, monkeypatch, tmp_path):
    monkeypatch.setenv("ARTUNMASKED_CACHE", str(tmp_path))
    monkeypatch.setattr(models, "apart", lambda call: call())
    monkeypatch.setattr(models, "own_subjects", lambda _: [])
    yardstick = Yardstick("small", ViTShape(image=64, patch=16, width=64, depth=1, heads=2), 32)
    subject = yardstick.subject(stand.bundle)
    times, ratios = models.measure(stand, [subject, replace(subject, label="its twin")])
    engines = {"torch-eager-fp32", "onnxruntime-fp32", "openvino-fp32", "onnxruntime-int8"}
    assert engines <= {row["engine"] for row in times.rows}
    assert {row["weights"] for row in times.rows} == {"RANDOM"}
    base, twin = (next(row for row in times.rows if row["model"] == name) for name in (subject.label, "its twin"))
    assert ratios.rows[0]["times_as_fast"] == twin["images_a_second"] / base["images_a_second"]
    assert len(draw(times, times.plot, "").axes) == 2

    with FlopCounterMode(display=False) as counter, torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        yardstick.module()(torch.from_numpy(subject.batch(1)["pixels"]))
    assert 2 * floor.multiply_adds(subject.bundle.read("fp32.onnx")) == counter.get_total_flops()


def test_the_load_does_not_wait_for_answers():
    async def run():
        everyone, arrived = asyncio.Event(), []

        async def call(file):
            arrived.append(file)
            if len(arrived) == 20:
                everyone.set()
            await everyone.wait()  # a closed loop would never get past the first
            if file != b"good":
                raise BusyError("") if file == b"busy" else DeadlineError("")

        return await asyncio.wait_for(load.offer(call, [b"good", b"busy", b"busy", b"late"], 200, 0.1), 30)

    row = asyncio.run(run())
    assert (row["sent"], row["refused"], row["failed"]) == (20, 10, 5)
    assert 0 < row["p50_ms"] <= row["p95_ms"] <= row["p99_ms"]


def test_one_upload_in_twenty_is_a_copy(stand):
    assert sum(file in stand.copies for file in stand.stream(100)) == 5
    assert stand.screener.screen(stand.copies[0]).verdict == "copy"


def test_the_pipelines_are_given_the_same_uploads(stand):
    read = []
    [table] = pipeline.measure(stand, served=False, paper=read.append)
    assert [row.get("same_verdicts") for row in table.rows] == [3, 3, 3, None]
    assert read[1:] == stand.stream(1)
    assert "gRPC was not run" in table.notes[-1]


def test_features_get_ten_times_the_files_and_never_the_same_names(stand):
    calls = []
    [row] = features.rows_of(stand, "mock", {"index": calls.append})
    assert list(map(len, calls)) == [1, 1, 10]
    assert len({file.name for files in calls for file in files}) == 12
    assert row["growth"] == row["tenfold_seconds"] / row["seconds"]


def test_a_failure_is_never_timed(stand, tmp_path):
    with pytest.raises(BenchError, match="absent"):
        answered(stand.screener.screen_many([tmp_path / "absent"]))
    with pytest.raises(BenchError, match="no such file"):
        interfaces.command_line(stand)["start-up"]([tmp_path / "absent"])


def test_every_feature_in_python_on_another_format(stand, monkeypatch):
    monkeypatch.setattr(inputs, "KINDS", {"small HEIC": ((400, 300), ".heic")})
    [table] = inputs.measure(stand, served=False)
    [row] = table.rows
    assert row["copy_found"] == "yes"
    assert all(row[f"{feature}_ms"] > 0 for feature in ("screen", "attribute", "compare", "report", "index"))


def test_a_copy_is_still_found_among_synthetic_works(stand):
    [table] = galleries.measure(stand)
    [row] = table.rows
    assert (row["works"], row["copies_matched"], row["others_matched"]) == (500, 1, 0)


def test_bad_files_are_passed_over_and_no_upload_is_a_work(paintings, tmp_path):
    (tmp_path / "notes.txt").write_text("notes")
    files = [tmp_path / "notes.txt", tmp_path / "absent", *sorted(paintings.glob("*/*"))]
    drawn = Pictures.drawn(files, None, 100, 100)
    assert (len(drawn.works), sorted(drawn.works + drawn.others)) == (3, files[2:])
    with pytest.raises(BenchError, match="at least two"):
        Pictures.drawn(files[:3], None, 100, 100)
