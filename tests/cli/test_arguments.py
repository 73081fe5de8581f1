import os
import socket
import subprocess
import sys

import pytest

from artunmasked.gallery import Gallery
from gallery.toy import add, work

BASE_INSTALL = """
import sys
for name in "PIL cv2 filelock onnx onnxruntime openvino platformdirs pytriton pyvips sqlalchemy torch".split():
    sys.modules[name] = None
from artunmasked.cli import main
main()
"""


def on_base_install(*arguments):
    return subprocess.run([sys.executable, "-c", BASE_INSTALL, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("screen", "nothing to read"),
        ("screen absent.jpg --out earlier.csv", "absent.jpg: no such file"),
        ("screen strays --out earlier.csv", "found no files in strays. Passed over 1 stray file"),
        ("screen art --gallery absent --out earlier.csv", "no gallery at absent"),
        ("screen art --gallery art --server 127.0.0.1:1", "not both"),
        ("screen art --policy list.csv --server 127.0.0.1:1", "give --policy to `artunmasked serve`"),
        ("screen art --heat-maps --out earlier.csv", "only JSON holds heat maps"),
        ("screen art --out art/1.jpg", ".jsonl or .csv"),
        ("screen art --out absent/a.csv", "cannot write the results to"),
        ("screen art --out image.csv", "may be an image"),
        ("screen art earlier.csv --out earlier.csv", "one of the inputs"),
        ("screen --manifest list.csv --out list.csv", "is the manifest"),
        ("screen --manifest absent.csv", "does not exist"),
        ("screen --manifest art/list.csv", "start from its own folder"),
        ("screen art --out earlier.csv", "no-bundle is not a bundle"),
        ("index new absent", "no such file"),
        ("index new --manifest list.csv", "line 2: no artist"),
        ("index art art/1.jpg", "art is not a gallery"),
        ("gallery list absent", "no gallery at"),
        ("gallery rebuild art", "not a gallery"),
    ],
)
def test_a_mistake_is_one_message_and_changes_nothing(run, files, tmp_path, arguments, message):
    files("art/1.jpg", "strays/.DS_Store", "earlier.csv")
    (tmp_path / "image.csv").write_bytes(work(1).image)
    for name in ("list.csv", "art/list.csv"):
        (tmp_path / name).write_text("path\nart/1.jpg\n")

    def everything():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = everything()
    ended = run(*arguments.split())
    assert (ended.status, ended.out, len(ended.err.splitlines())) == (2, "", 1)
    assert message in ended.err
    assert everything() == before


def test_version(run):
    assert run("--version").out.startswith("artunmasked 0.")


def test_help_needs_only_the_base_install():
    ended = on_base_install("--help")
    assert ended.returncode == 0
    assert all(command in ended.stdout for command in ("index", "screen", "gallery", "serve", "export", "demo"))


def test_a_missing_extra_is_named(tmp_path):
    ended = on_base_install("screen", __file__)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1)
    assert "artunmasked[cpu]" in ended.stderr


def test_the_base_install_calls_a_server_and_keeps_earlier_results_if_none_answers(tmp_path):
    (tmp_path / "empty.jpg").touch()
    out = tmp_path / "out.jsonl"
    out.write_text("earlier")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        ended = on_base_install("screen", tmp_path / "empty.jpg", __file__, "--server", address, "--out", out)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (2, 1), ended.stderr
    assert address in ended.stderr
    assert out.read_text() == "earlier"


def test_a_closed_pipe_is_quiet(tmp_path):
    add(Gallery.open(tmp_path, create=True), work(1))
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "artunmasked", "gallery", "list", tmp_path]
    ended = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (1, b"")
