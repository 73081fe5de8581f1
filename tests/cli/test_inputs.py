import os
from pathlib import Path

import pytest

from artunmasked.cli.inputs import Inputs
from artunmasked.cli.manifest import Manifest
from artunmasked.cli.walk import Walker
from artunmasked_client import ImageError

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")


def walked(walker, root):
    return [path.relative_to(root).as_posix() for path, _ in walker.walk(root)]


def test_strays_are_counted_and_all_else_is_input_in_order(files, tmp_path):
    wanted = [".hidden.jpg", "B.JPG", "a/deep/no-extension", "a/z.png", "notes.txt"]
    files(*reversed(wanted), ".DS_Store", "a/._z.png", "a/THUMBS.DB", "desktop.ini", "__MACOSX/a.jpg", ".git/HEAD")
    walker = Walker()
    assert walked(walker, tmp_path) == wanted
    assert walker.passed_over == 6


@posix
def test_links_are_followed_but_not_loops_or_pipes(files, tmp_path):
    files("in/a/1.jpg", "elsewhere/2.jpg")
    root = tmp_path / "in"
    for name, target in {"a/up": "..", "out": "..", "b": "../elsewhere", "broken": "gone", "self": "self"}.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.jpg")
    walker = Walker()
    found = [(path.name, error is None) for path, error in walker.walk(root)]
    assert found == [("1.jpg", True), ("2.jpg", True), ("broken", False), ("self", False)]
    assert walker.passed_over == 3


def test_an_unreadable_folder_is_an_error_in_its_place(files, tmp_path, monkeypatch):
    files("a.jpg", "locked/b.jpg", "z.jpg")
    scandir = os.scandir

    def refuse(folder):  # file modes do not stop root
        if str(folder).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse)
    first, locked, last = Inputs([tmp_path], None, ours=[])
    assert (first.name, locked.name, last.name) == ("a.jpg", "locked", "z.jpg")
    with pytest.raises(ImageError, match="Permission denied"):
        locked.upload().read()


def test_our_own_files_are_not_input_but_a_named_stray_is(files, tmp_path):
    files("a.jpg", "gallery/gallery.sqlite", "out.csv", ".DS_Store")
    inputs = Inputs([tmp_path, tmp_path / ".DS_Store"], None, ours=[tmp_path / "gallery", tmp_path / "out.csv"])
    assert [item.name for item in inputs] == ["a.jpg", ".DS_Store"]


def test_a_manifest_and_a_folder_give_each_file_once(files, tmp_path):
    files("a.jpg", "b.jpg", "c.jpg")
    (tmp_path / "list.csv").write_text("path,uploader,id\nc.jpg,Ann,17\nb.jpg,,\n")
    inputs = Inputs([tmp_path], Manifest(tmp_path / "list.csv", "uploader"), ours=[])
    uploads = [item.upload("Bob") for item in inputs]
    assert [(Path(each.name).name, each.uploader) for each in uploads] == [
        ("17", "Ann"),
        ("b.jpg", "Bob"),
        ("a.jpg", "Bob"),
    ]
