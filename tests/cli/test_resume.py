"""`screen --out` after a kill. A stand-in screens, so that thousands of rows cost nothing."""

import csv
import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from artunmasked.cli.backend import Backend
from artunmasked.cli.checkpoint import Checkpoint
from artunmasked.cli.results_file import ResultsFile
from artunmasked_client import ImageError, Result, UnreachableError, Upload

IDS = ["007", "=1+1", 'a "b",\nc', "twice", "画", "twice", "last"]
FORMATS = pytest.mark.parametrize("out", ["out.jsonl", "out.csv"])


class Reader:
    """Gives each file's text as its hash, and loses its server after `left` of them."""

    def __init__(self, left=-1):
        self.left, self.seen = left, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def screen_many(self, uploads, **_):
        for upload in uploads:
            if self.left == 0:
                raise UnreachableError("no server")
            self.left -= 1
            self.seen.append(Path(upload.image).name)
            try:
                yield Result(source=upload.name, verdict="real", sha256=upload.read().decode())
            except ImageError as error:
                yield upload.failed(error)


@pytest.fixture
def screen(run, files, monkeypatch):
    files(*(f"in/{number}" for number in range(len(IDS))))
    with Path("list.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "path"), *((name, f"in/{number}") for number, name in enumerate(IDS))])

    def screen(out, *options, left=-1, inputs=("--manifest", "list.csv")):
        reader = Reader(left)
        monkeypatch.setattr(Backend, "open", lambda _: reader)
        ended = run("screen", *inputs, "--out", out, *options)
        ended.seen = "".join(reader.seen)
        return ended

    return screen


@FORMATS
def test_a_run_cut_at_any_byte_ends_as_if_it_never_was(screen, out):
    assert screen(out).status == 0
    whole = Path(out).read_bytes()
    if out.endswith("jsonl"):
        assert [json.loads(line)["source"] for line in whole.splitlines()] == IDS
    breaks = {place + step for place, byte in enumerate(whole) if byte == 10 for step in (0, 1, 2)}
    for size in sorted({0, 1, *breaks, *range(0, len(whole), 97)}):
        assert screen(out, left=1).status == 2
        Path(out).write_bytes(whole[:size])
        ended = screen(out)
        assert (ended.status, Path(out).read_bytes()) == (0, whole)
        assert "7 files: 7 real" in ended.err
    assert sorted(path.name for path in Path().iterdir()) == ["in", "list.csv", out]


@FORMATS
def test_failed_rows_alone_are_retried_in_their_places(screen, out):
    screen(out)
    whole = Path(out).read_bytes()
    for name in "136":
        Path("in", name).rename(name)
    assert screen(out).status == 1
    for name in "136":
        Path(name).rename(Path("in", name))
    kept = screen(out, "--resume")
    assert (kept.status, kept.seen) == (1, "")
    assert screen(out, "--retry-failed", left=1).seen == "1"
    retried = screen(out, "--retry-failed")
    assert (retried.status, retried.seen, Path(out).read_bytes()) == (0, "36", whole)


def test_files_may_come_and_go_between_runs(screen, files):
    assert screen("in/out.jsonl", left=3, inputs=["in"]).seen == "012"
    Path("in/1").unlink()
    files("in/!")
    assert screen("in/out.jsonl", inputs=["in"]).seen == "!3456"
    files("in/9")
    assert screen("in/out.jsonl", "--resume", inputs=["in"]).seen == "9"
    rows = map(json.loads, Path("in/out.jsonl").read_text().splitlines())
    assert "".join(row["source"][-1] for row in rows) == "012!34569"


def test_an_earlier_runs_rows_never_pass_for_this_ones(screen):
    screen("out.csv")
    assert screen("out.csv", left=0).status == 2
    assert screen("out.csv").seen == "0123456"


def test_an_unfinished_run_is_not_overwritten_or_mixed_with_another(screen):
    screen("out.csv", left=2)
    begun = Path("out.csv").read_bytes()
    assert "unfinished run with other" in screen("out.csv", "--uploader", "ada").err
    assert "no row of out.csv names" in screen("out.csv", "--resume", inputs=["in"]).err
    assert "--report needs a whole run" in screen("out.csv", "--report", "a.html").err
    assert "no mistyped.csv to retry" in screen("mistyped.csv", "--retry-failed").err
    with Checkpoint(ResultsFile(Path("other.csv")), "job"):
        assert "another run is writing" in screen("other.csv").err
    assert Path("out.csv").read_bytes() == begun
    Path("out.csv").unlink()
    assert screen("out.csv", "--uploader", "ada").seen == "0123456"


@FORMATS
@pytest.mark.parametrize("text", ["notes", "notes\nand more\n", "[1]\n"])
def test_a_file_that_holds_something_else_is_left_alone(screen, out, text):
    Path(out).write_text(text)
    ended = screen(out, "--resume")
    assert (ended.status, Path(out).read_text()) == (2, text)
    assert "cannot carry on" in ended.err


def test_only_a_run_into_a_file_gives_way(run, files, monkeypatch):
    files("a")
    backends = []
    monkeypatch.setattr(Backend, "open", lambda backend: backends.append(backend) or Reader())
    for options in ([], ["--out", "a.csv"], ["--out", "a.csv", "--no-yield"]):
        run("screen", "a", "--server", "127.0.0.1:1", *options)
    assert [backend.background for backend in backends] == [False, True, False]


KILLED = """
import os, sys
from artunmasked.cli import main
from artunmasked.cli.backend import Backend
from artunmasked_client import Result

class Doomed:
    def __enter__(self): return self
    def __exit__(self, *_): pass
    def screen_many(self, uploads, **_):
        for done, upload in enumerate(uploads):
            if done == 2:
                os.kill(os.getpid(), 9)
            yield Result(source=upload.name, verdict="real", sha256=upload.read().decode())

Backend.open = lambda _: Doomed()
main()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_sigkill_leaves_no_lock_and_loses_no_row(screen):
    screen("whole.jsonl")
    command = [sys.executable, "-c", KILLED, "screen", "--manifest", "list.csv", "--out", "out.jsonl"]
    assert subprocess.run(command).returncode == -9
    assert screen("out.jsonl").seen == "23456"
    assert Path("out.jsonl").read_bytes() == Path("whole.jsonl").read_bytes()


def test_carrying_on_holds_no_rows_in_memory(tmp_path):
    path, rows = tmp_path / "out.jsonl", 5000
    path.write_text("".join(f'{{"source": "{number:0200}", "verdict": "real"}}\n' for number in range(rows)))
    tracemalloc.start()
    with Checkpoint(ResultsFile(path), "job", resume=True) as checkpoint:
        uploads = (Upload(b"", source=f"{number:0200}") for number in range(rows + 1))
        assert [int(upload.name) for upload in checkpoint.remaining(uploads, lambda _: None)] == [rows]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * rows
