import pytest

from artunmasked.gallery import GalleryError, check, rebuild
from artunmasked_client import Clearance
from gallery.toy import ToyEncoder, add, vector, work


def test_removal_is_all_or_nothing(gallery):
    with pytest.raises(GalleryError, match=r"nothing was removed.*w999"):
        gallery.remove(["w001", "w999"])
    assert gallery.count() == 5
    assert gallery.remove(["w001", "w002", "w001"]) == 2
    assert [each.id for each in gallery.works()] == ["w000", "w003", "w004"]


@pytest.mark.parametrize("whole_artist", [False, True])
def test_removal_leaves_no_bytes_behind(gallery, folder, sql, whole_artist):
    add(gallery, work(9, "secret-artist", id="secret-id", metadata={"title": "secret-title"}))
    gallery.clearances.add(Clearance(work="secret-id", sha256="ab" * 32, uploader="secret-uploader"))
    rebuild(gallery, ToyEncoder("new"))
    tables = "renditions", "vectors", "sketches", "styles"
    blobs = [data for table in tables for (data,) in sql(f"SELECT data FROM {table} WHERE key = 6")]
    traces = [b"secret-", *(blob[-64:] for blob in blobs)]

    def on_disk():
        return [any(trace in path.read_bytes() for path in folder.iterdir()) for trace in traces]

    assert all(on_disk())
    assert (gallery.remove_artist("secret-artist") if whole_artist else gallery.remove(["secret-id"])) == 1
    assert not any(on_disk())


def test_check_names_damaged_works_and_rebuild_mends_descriptors(gallery, sql):
    assert list(check(gallery)) == []
    sound = [sql(f"SELECT * FROM {table} ORDER BY key") for table in ("vectors", "sketches")]
    sql("UPDATE vectors SET data = zeroblob(length(data)) WHERE key = 2")
    sql("DELETE FROM sketches WHERE key = 4")
    assert [(damage.work, damage.part) for damage in check(gallery)] == [("w001", "vector"), ("w003", "sketch")]
    with pytest.raises(GalleryError, match="w001 is damaged"):
        gallery.refresh()
    with pytest.raises(GalleryError, match="w003 is damaged"):
        gallery.sketches([4])

    rebuild(gallery, ToyEncoder())
    assert [sql(f"SELECT * FROM {table} ORDER BY key") for table in ("vectors", "sketches")] == sound
    assert len(gallery.search(vector(1), 10)) == 5


def test_a_damaged_rendition_is_named_and_stops_a_rebuild(gallery, sql):
    sql("UPDATE renditions SET data = substr(data, 1, 100) WHERE key = 3")
    assert [(damage.work, damage.part) for damage in check(gallery)] == [("w002", "rendition")]
    with pytest.raises(GalleryError, match="w002"):
        gallery.rendition(3)
    with pytest.raises(GalleryError, match="w002"):
        rebuild(gallery, ToyEncoder("new"))
    assert gallery.search(vector(1), 1)[0].work == "w001"


def test_check_finds_a_damaged_file(gallery, folder, sql):
    [(page,)] = sql("SELECT rootpage FROM sqlite_master WHERE name = 'changes'")
    [(size,)] = sql("PRAGMA page_size")
    with (folder / "gallery.sqlite").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    assert {(damage.work, damage.part) for damage in check(gallery)} == {(None, "database")}
