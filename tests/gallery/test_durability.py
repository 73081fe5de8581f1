import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from artunmasked.gallery import Gallery, check, rebuild
from gallery import toy


@contextmanager
def writer(*arguments):
    command = [sys.executable, toy.__file__, *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def assert_holds(folder, report):
    reported = {line.split()[1] for line in report if line.startswith("added") and line.endswith("\n")}
    with Gallery.open(folder, fingerprint="toy") as gallery:
        assert reported
        assert reported <= {each.work for each in gallery.search(toy.vector(0), 10_000)}
        assert list(check(gallery)) == []
        assert toy.add(gallery, toy.work(9999))[0].status == "added"


def test_a_kill_while_indexing_loses_nothing_reported(folder):
    with writer("index", folder, 0, 5000) as process:
        report = [process.stdout.readline() for _ in range(20)]
        process.kill()
        report += process.stdout.readlines()
    assert_holds(folder, report)


def test_a_kill_with_the_file_half_written_is_undone(folder):
    with writer("hang_in_mid_write", folder) as process:
        report = [process.stdout.readline() for _ in range(11)]
    assert report[-1] == "hanging\n"
    assert (folder / "gallery.sqlite-journal").stat().st_size > 0
    assert_holds(folder, report)


@pytest.mark.skipif(os.name != "posix", reason="uses RLIMIT_FSIZE")
def test_a_full_disk_loses_nothing_reported(folder):
    with writer("index_within", folder, 300_000) as process:
        report, message = process.communicate()
    assert message.startswith("refused: cannot write to the gallery")
    assert "full" in message
    assert_holds(folder, report.splitlines(keepends=True))


def test_a_kill_while_rebuilding_leaves_the_old_gallery(gallery, folder):
    toy.add(gallery, *map(toy.work, range(5, 40)))
    with writer("hang_in_mid_rebuild", folder) as process:
        assert process.stdout.readline() == "hanging\n"
    assert_holds(folder, [f"added w{seed:03}\n" for seed in range(40)])
    assert gallery.search(toy.vector(3), 1)[0].work == "w003"
    rebuild(gallery, toy.ToyEncoder("new"))
    assert list(check(Gallery.open(folder, fingerprint="new"))) == []


def test_two_writers_create_and_fill_one_gallery(folder):
    with writer("index_on_cue", folder, 0, 60) as first, writer("index_on_cue", folder, 0, 80) as second:
        assert first.stdout.readline() == second.stdout.readline() == "ready\n"
        for process in (first, second):
            print(file=process.stdin, flush=True)
        report = first.stdout.readlines() + second.stdout.readlines()
        assert (first.wait(), second.wait()) == (0, 0)
    assert sorted(line for line in report if "unchanged" not in line) == [f"added w{n:03}\n" for n in range(80)]
    assert_holds(folder, report)
