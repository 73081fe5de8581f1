"""The whole command, with the real models, on a Ray cluster that it starts on loopback."""

import io
import json
import subprocess
import sys
from contextlib import nullcontext

import pyarrow.parquet as pq
import pytest

from artunmasked.backfill import cluster, storage
from artunmasked.backfill.parts import Worker
from artunmasked.cli import main

WATCHED = """
import psutil
from artunmasked.backfill import cluster
from artunmasked.cli import main

def run(*arguments, run=cluster.run, **options):
    for verdicts in run(*arguments, **options):
        for process in psutil.Process().children(recursive=True):
            try:
                assert "dashboard.py" not in " ".join(process.cmdline()), "it would ask for a cloud's metadata"
                for each in process.net_connections():
                    assert each.laddr.ip.endswith(("127.0.0.1", "::1")), (process.cmdline()[:3], each)
            except psutil.NoSuchProcess:
                pass
        yield verdicts

cluster.run = run
main()
"""


def without_ray(job, parts, **_):
    worker = Worker(job)
    yield from (worker.screen(number, retry=retry) for number, retry in parts.items())
    worker._screener.close()


def test_from_s3_and_a_disk_to_parquet_and_on_after_a_stop(s3, bundle, gallery_path, paintings, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_worker_niceness", "0")  # Ray's workers would starve beside other work
    monkeypatch.setenv("RAY_AUTH_TOKEN", "dummy")  # or Ray writes one into the home folder
    first, second = sorted(paintings.glob("*/*.jpg"))[:2]
    s3.put_object(Bucket="art", Key="up/a.jpg", Body=first.read_bytes())
    listed = ["s3://art/up/a.jpg", "s3://art/up/late.jpg", second, "s3://art/up/a.jpg", second]
    (tmp_path / "list.csv").write_text("id,path\n" + "".join(f"00{n},{path}\n" for n, path in enumerate(listed)))

    monkeypatch.chdir(tmp_path)
    arguments = ["backfill", "--manifest", "list.csv", "--out", "s3://art/out", "--part-rows", "2"]
    arguments += ["--gallery", str(gallery_path), "--bundle", str(bundle.folder)]

    def rows():
        parts = (storage.read(f"s3://art/out/part-000000{number}.parquet") for number in range(3))
        return [row for part in parts for row in pq.read_table(io.BytesIO(part)).to_pylist()]

    ended = subprocess.run([sys.executable, "-c", WATCHED, *arguments], capture_output=True, text=True, timeout=200)
    assert (ended.returncode, ended.stderr.splitlines()[-1]) == (1, "5 files: 4 copy, 1 error.")
    before = rows()
    assert [row["source"] for row in before] == ["000", "001", "002", "003", "004"]
    assert before[2]["work"] == json.loads(before[2]["result"])["matches"][0]["work"]
    assert before[2]["work"] == second.relative_to(paintings).as_posix()

    s3.delete_object(Bucket="art", Key="out/part-0000002.parquet")  # as if it had been stopped before this one
    s3.delete_object(Bucket="art", Key="up/a.jpg")  # so that screening a finished row again would show
    s3.put_object(Bucket="art", Key="up/late.jpg", Body=second.read_bytes())
    monkeypatch.setattr(cluster, "connected", nullcontext)  # a second cluster would only cost time
    monkeypatch.setattr(cluster, "run", without_ray)
    with pytest.raises(SystemExit, match="0"):
        main([*arguments, "--retry-failed"])
    assert [(row["source"], row["verdict"]) for row in rows()] == [(f"00{number}", "copy") for number in range(5)]
    assert rows()[0] == before[0]
