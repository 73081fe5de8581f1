"""Planning, storage and Parquet, without Ray or models."""

import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from artunmasked.backfill import storage
from artunmasked.backfill.parts import Job, Worker, verdicts_in
from artunmasked.backfill.plan import Item, Output
from artunmasked.backfill.storage import S3Upload, StorageError
from artunmasked.cli.errors import UsageError
from artunmasked.cli.stored_inputs import StoredInputs
from artunmasked_client import ImageError, Result, UnreachableError


class Reader:
    def __init__(self):
        self.seen = []

    def screen_many(self, uploads):
        for upload in uploads:
            self.seen.append(upload.name)
            try:
                yield Result(source=upload.name, verdict="real", sha256=upload.read().decode())
            except ImageError as error:
                yield upload.failed(error)


@pytest.fixture
def listed(tmp_path):
    return lambda *places, manifest=None, ours=(): list(
        StoredInputs(list(map(str, places)), manifest, uploader="ada", ours=ours, scratch=tmp_path)
    )


def test_a_part_run_twice_repeats_nothing_and_a_retry_reads_only_what_failed(tmp_path):
    output, reader = Output(str(tmp_path / "out")), Reader()
    items = [Item(f"00{number}", str(tmp_path / os.fsdecode(b"%d\xe9" % number)), None) for number in range(3)]
    Path(items[0].place).write_text("first")
    assert output.plan("job", items, 2) == (2, 3)
    worker = Worker(Job(output, lambda: reader))
    for number in (0, 1, 0):
        worker.screen(number)
    assert pq.read_table(output.place)["source"].to_pylist() == ["000", "001", "002"]
    assert verdicts_in(output, 0) == {"real": 1, "error": 1}
    Path(items[1].place).write_text("second")
    reader.seen.clear()
    assert worker.screen(0, retry=True) == {"real": 2}
    assert reader.seen == ["001"]
    assert pq.read_table(output.place)["sha256"].to_pylist() == ["first", "second", None]


def test_a_plan_stands_once_a_part_is_finished(tmp_path):
    output, items = Output(str(tmp_path)), [Item("a", "/absent", None)] * 3
    output.plan("mistyped", items[:1], 1)
    assert output.plan("job", items, 2) == (2, 3)
    Worker(Job(output, Reader)).screen(1)
    assert (output.plan("job", [], 1), output.finished()) == ((2, 3), {1})
    with pytest.raises(StorageError, match="other inputs or options"):
        output.plan("another", items, 2)
    Path(output.part(1)).write_text("damaged")
    with pytest.raises(StorageError, match="delete it"):
        verdicts_in(output, 1)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(StorageError, match="holds other files"):
        output.plan("job", items, 2)


def test_a_lost_server_stops_the_job_and_writes_no_part(tmp_path):
    def lost():
        raise UnreachableError("no server")

    output = Output(str(tmp_path))
    output.plan("job", [Item("a", "/absent", None)], 1)
    assert Worker(Job(output, lost))({"number": 0, "retry": False})["failure"] == "no server"
    assert not output.finished()


def test_inputs_in_s3(s3, listed, tmp_path):
    for key in ("up/a b?#+画.jpg", "up/deep/b", "up/deep/", "up/.DS_Store", "up/out/part", "up2/c", "up/empty"):
        s3.put_object(Bucket="art", Key=key, Body=b"" if key.endswith(("/", "empty")) else b"bytes")
    s3.put_object(Bucket="art", Key="up/list.csv", Body=b"ID;File\r\n007;deep\\b\r\n;s3://art/up2/c\r\n9;gone\r\n")
    items = listed("s3://art/up", manifest="s3://art/up/list.csv", ours=["s3://art/up/out"])
    assert [(item.source, item.place.removeprefix("s3://art/")) for item in items] == [
        ("007", "up/deep/b"),
        ("s3://art/up2/c", "up2/c"),
        ("9", "up/gone"),
        ("s3://art/up/a b?#+画.jpg", "up/a b?#+画.jpg"),
        ("s3://art/up/empty", "up/empty"),
    ]
    results = Reader().screen_many(S3Upload(item.place) for item in items)
    assert [each.sha256 or each.error.code for each in results] == ["bytes", "bytes", "unreadable", "bytes", "empty"]
    assert [item.place for item in listed("s3://art/up2/c")] == ["s3://art/up2/c"]
    with pytest.raises(UsageError, match="found no files in s3://art/u"):
        listed("s3://art/u")
    with pytest.raises(StorageError, match="bucket does not exist"):
        listed("s3://absent/")


def test_missing_credentials_stop_the_job(s3, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    storage._client.cache_clear()
    with pytest.raises(StorageError, match="without credentials"):
        S3Upload("s3://art/a").read()


def test_inputs_on_a_disk(listed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("in/a", "in/b", "in/out/part"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    Path("in/list.csv").write_text("path,id,uploader\nb,7,bea\n")
    assert listed("in", manifest="in/list.csv", ours=["in/out"]) == [
        ("7", str(tmp_path / "in/b"), "bea"),
        ("in/a", str(tmp_path / "in/a"), "ada"),
    ]
    Path("list.csv").write_text("path\nb\n")
    with pytest.raises(UsageError, match="cannot open"):
        listed(manifest="list.csv")
