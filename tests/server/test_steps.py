"""The parts of the models that need no server."""

import dataclasses
import mmap
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from artunmasked.bundle import Geometry
from artunmasked.intake.prepare import prepare
from artunmasked.serving import batches, shared_memory
from artunmasked.serving.parcel import Parcel, pack, unpack
from artunmasked.serving.settings import Settings
from artunmasked.serving.worker_python import mirror_this_python
from artunmasked_client import RequestError

GEOMETRY = Geometry(square=168, tile=224, max_tiles=4)


@pytest.fixture(scope="module")
def upload(painting):
    return prepare(painting.read_bytes(), GEOMETRY)


def test_a_parcel_arrives_whole(upload):
    parcel = unpack(pack(Parcel(source=b"\xff", uploader=None, upload=upload, heat_maps=True)), GEOMETRY)
    assert (parcel.source, parcel.uploader, parcel.heat_maps) == (b"\xff", None, True)
    np.testing.assert_equal(vars(parcel.upload), vars(upload))


@pytest.mark.parametrize(
    ("view", "shape"),
    [
        ("overview", (0, 8, 3)),
        ("overview", (8, 8)),
        ("overview", (2000, 2000, 3)),
        ("overview", (1, 5000, 3)),
        ("square", (8, 8, 3)),
        ("tiles", (0, 224, 224, 3)),
        ("tiles", (5, 224, 224, 3)),
    ],
)
def test_a_parcel_with_a_view_of_the_wrong_size_is_refused(upload, view, shape):
    forged = dataclasses.replace(upload, **{view: np.zeros(shape, np.uint8)})
    with pytest.raises(RequestError):
        unpack(pack(Parcel(source=None, uploader=None, upload=forged)), GEOMETRY)


def test_a_cut_parcel_is_refused(upload):
    with pytest.raises(RequestError):
        unpack(pack(Parcel(source=None, uploader=None, upload=upload))[:-1], GEOMETRY)


def test_an_unexpected_failure_stays_with_its_request():
    first, failed, last = batches.answer_each(lambda numbers: [8 // number for number in numbers], [2, 0, 4])
    assert (first, type(failed), last) == (4, ZeroDivisionError, 2)


def test_a_batch_splits_into_parts_and_joins_again():
    batch = {"a": np.arange(5), "b": np.arange(10).reshape(5, 2)}
    parts = batches.split(batch, [2, 2, 2])
    assert [batches.rows_in(part) for part in parts] == [2, 2, 1]
    np.testing.assert_equal(batches.join(parts), batch)


@pytest.mark.parametrize("gallery", [None, Path(os.fsdecode(b'/caf\xe9 "100%41"'))], ids=["none", "odd"])
def test_settings_reach_the_models_unchanged(bundle, gallery):
    settings = Settings(
        bundle=Path("/模型"),
        engines={"embedder": "a"},
        folder=gallery,
        policy=bundle.manifest.policy,
        metrics="127.0.0.1:2",
    )
    assert "".join(settings.to_parameters().values()).isascii()
    assert Settings.from_parameters(settings.to_parameters()) == settings


@pytest.mark.skipif(sys.platform != "linux", reason="Triton runs on Linux only")
def test_releasing_a_region_frees_the_upload_and_keeps_the_rest():
    random = np.random.default_rng(0)
    upload, before, after = (random.bytes(size) for size in (2**20, 5000, 5000))
    framed = struct.pack("<I", len(upload)) + upload
    head, tail = before + framed[:100] + framed[:4], after + bytes(2**20) + after
    with tempfile.NamedTemporaryFile(dir="/dev/shm", buffering=0) as file:
        file.write(head + upload + tail)
        os.posix_fallocate(file.fileno(), 0, 2**22)
        region = Path(file.name)
        shared_memory.release(region, upload)
        assert region.stat().st_blocks * 512 <= 8 * mmap.PAGESIZE
        left = region.read_bytes()
    assert left.startswith(head)
    assert left[len(head) + len(upload) :].startswith(tail)


@pytest.mark.usefixtures("triton_installed")
def test_an_isolated_worker_imports_what_this_process_can(tmp_path, monkeypatch):
    (tmp_path / "é").mkdir()
    (tmp_path / "é/only_on_our_path.py").touch()
    monkeypatch.syspath_prepend(tmp_path / "é")
    python = mirror_this_python(tmp_path / "python") / "python3"
    subprocess.run([python, "-I", "-c", "import artunmasked, msgspec, only_on_our_path"], check=True)
