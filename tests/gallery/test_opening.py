import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from artunmasked.gallery import Gallery, GalleryError, check
from gallery.toy import add, vector, work


def test_a_missing_gallery_is_refused_and_not_made(folder):
    with pytest.raises(GalleryError, match="no gallery at"):
        Gallery.open(folder)
    assert not folder.exists()


@pytest.mark.parametrize("create", [False, True])
def test_a_folder_of_other_things_is_left_alone(tmp_path, create):
    (tmp_path / "a.jpg").write_bytes(b"x")
    for path in (tmp_path, tmp_path / "a.jpg"):
        with pytest.raises(GalleryError, match="not a gallery"):
            Gallery.open(path, create=create)
    assert [path.name for path in tmp_path.iterdir()] == ["a.jpg"]


def test_another_programs_database_is_refused(folder, sql):
    folder.mkdir()
    sql("CREATE TABLE photos (name)")
    with pytest.raises(GalleryError, match="another program's"):
        Gallery.open(folder, create=True)


def test_a_file_that_is_no_database_is_refused(folder):
    folder.mkdir()
    (folder / "gallery.sqlite").write_bytes(b"nonsense" * 1000)
    with pytest.raises(GalleryError, match="damaged"):
        Gallery.open(folder)


def test_an_interrupted_creation_is_taken_up(folder):
    folder.mkdir()
    (folder / "gallery.sqlite").touch()
    with pytest.raises(GalleryError, match="no gallery at"):
        Gallery.open(folder)
    assert Gallery.open(folder, create=True).count() == 0


def test_a_later_format_is_refused_whatever_its_tables(gallery, folder, sql):
    sql("DROP TABLE gallery")
    sql("CREATE TABLE gallery AS SELECT 2 AS format_version")
    with pytest.raises(GalleryError, match=r"format 2.*upgrade"):
        Gallery.open(folder, create=True)


def test_a_gallery_in_the_first_format_is_read_and_extended(folder):
    folder.mkdir()
    with closing(sqlite3.connect(folder / "gallery.sqlite")) as connection:
        connection.executescript(Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
    gallery = Gallery.open(folder, fingerprint="toy")
    assert [(each.id, each.artist, each.metadata) for each in gallery.works()] == [("w001", "Dürer", {"year": 1502})]
    add(gallery, work(2))
    best, added = gallery.search(vector(1), 5)
    assert (best.key, best.similarity > 0.99, added.key) == (2, True, 4)
    assert gallery.sketches([2]) == {2: b"sketch"}
    assert list(check(gallery)) == []


def test_another_encoder_is_refused(gallery, folder):
    with pytest.raises(GalleryError, match="gallery rebuild"):
        Gallery.open(folder, fingerprint="other")


def test_a_gallery_swapped_while_in_use_is_noticed(gallery, folder):
    gallery.refresh()
    shutil.rmtree(folder)
    add(Gallery.open(folder, create=True), *map(work, range(10, 20)))
    with pytest.raises(GalleryError, match="replaced"):
        gallery.refresh()


READER = """
import os, sys
from artunmasked.gallery import Gallery, GalleryError
Gallery.open(".").rendition(1)  # imports what is needed while that is still allowed
if os.getuid() == 0:
    os.setuid(65534)
gallery = Gallery.open(".", fingerprint="toy")
print(gallery.refresh(), len(gallery.sketches([1, 2])), gallery.rendition(1).shape)
try:
    gallery.remove(["w000"])
except GalleryError as error:
    print(error)
"""


@pytest.mark.skipif(os.name != "posix", reason="uses file modes")
def test_a_read_only_folder_can_be_searched(gallery, folder):
    with tempfile.TemporaryDirectory() as shared:  # pytest's own folders are closed to other users
        os.chmod(shutil.copy(folder / "gallery.sqlite", shared), 0o444)  # noqa: PTH101
        os.chmod(shared, 0o555)  # noqa: PTH101
        run = subprocess.run([sys.executable, "-c", READER], cwd=shared, capture_output=True, text=True)
    assert run.stdout.startswith("5 2 (48, 64, 3)\n"), run.stderr
    assert "permission to write" in run.stdout
