"""What a gallery in use goes through, in a folder and on PostgreSQL alike."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from artunmasked.gallery import Gallery, GalleryError, check, index_works, rebuild, rebuilding, schema
from artunmasked_client import Clearance, NotFoundError, RequestError
from gallery.toy import ToyEncoder, add, vector, work

HASH = "ab" * 32


@pytest.fixture(params=["sqlite", "postgresql"])
def folder(request, tmp_path):
    return tmp_path / "gallery" if request.param == "sqlite" else request.getfixturevalue("postgresql").new_database()


def found(gallery, fingerprint="toy"):
    gallery.refresh()
    return sorted(each.work for each in gallery.search(vector(0, fingerprint), 100))


def test_a_reader_follows_every_kind_of_change(gallery, folder):
    before = gallery.get("w001")
    with Gallery.open(folder) as reader:
        assert found(reader) == ["w000", "w001", "w002", "w003", "w004"]
        add(gallery, work(7))
        gallery.remove(["w000"])
        assert gallery.set_disabled("w001", True).disabled
        assert "w001" not in [each.work for each in reader.search(vector(1), 9)]
        assert found(reader) == ["w002", "w003", "w004", "w007"]
        assert len(reader.styles("ann", reader.revision())) == len(reader.sample(9, 0)) == 4

        assert add(gallery, work(1))[0].status == "unchanged"
        enabled = gallery.set_disabled("w001", False)
        assert found(reader) == ["w001", "w002", "w003", "w004", "w007"]
        assert reader.search(vector(1), 1)[0].enrolled == enabled.enrolled == before.enrolled
        assert list(check(reader)) == []


def test_a_replacement_stays_disabled(gallery):
    gallery.set_disabled("w001", True)
    add(gallery, work(9, id="w001"), replace=True)
    assert "w001" not in found(gallery)


def test_pages_are_in_the_order_of_bytes_and_odd_names_survive(gallery):
    ids = ["B", "a", "a\0b", "_", "é", "'; DROP TABLE works; --", "%"]
    metadata = {"nul": "\0", "big": 10**30}
    add(gallery, *(work(9, "bob", id=name, metadata=metadata) for name in ids))
    first = gallery.page(artist="bob", limit=4)
    last = gallery.page(artist="bob", after=first.next, limit=3)
    assert [each.id for each in first.works + last.works] == sorted(map(schema.canonical, ids))
    assert (last.next, gallery.get("a\0b").metadata) == (None, metadata)


def test_what_cannot_be_stored_fails_alone(gallery):
    deep = {}
    for _ in range(40):
        deep = {"in": [deep]}
    bad = [{"x": float("nan")}, {"x": "\ud800"}, {"x": "y" * 70_000}, {"x": object()}, deep]
    outcomes = add(gallery, work(8, id="x" * 1001), *(work(8, metadata=each) for each in bad), work(9))
    assert [each.error and each.error.code for each in outcomes] == ["bad_request"] * 6 + [None]


def test_licensed_artists_are_ranked_apart(gallery):
    add(gallery, *(work(3, "bob", id=f"bob-{number}") for number in range(12)))
    nearest = gallery.search(vector(3), 2, uploader="cat", licensed=["bob"])
    assert sorted((each.artist, each.licensed) for each in nearest) == [("ann", False)] * 2 + [("bob", True)] * 2


def test_a_clearance_holds_for_its_pair_and_its_uploader(gallery):
    def cleared(sha256, uploader):
        return sorted(gallery.clearances.among((each.id for each in gallery.works()), sha256, uploader))

    for_all, for_bob = Clearance(work="w001", sha256=HASH), Clearance(work="w002", sha256=HASH, uploader="bob")
    for clearance in (for_all, for_all, for_bob):
        gallery.clearances.add(clearance)
    gallery.set_disabled("w001", True)
    gallery.set_disabled("w001", False)
    assert (cleared(HASH, "bob"), cleared(HASH, None), cleared("cd" * 32, "bob")) == (["w001", "w002"], ["w001"], [])
    assert gallery.clearances.of("w002") == [for_bob]

    gallery.clearances.withdraw(for_all)
    assert gallery.remove_artist("bob") == 0
    assert cleared(HASH, "bob") == []
    with pytest.raises(NotFoundError):
        gallery.clearances.withdraw(for_all)
    with pytest.raises(RequestError, match="64 hexadecimal"):
        gallery.clearances.add(Clearance(work="w001", sha256="abc"))


def test_a_whole_artist_is_removed(gallery, monkeypatch):
    monkeypatch.setattr("artunmasked.gallery.gallery._REMOVALS_A_COMMIT", 2)
    add(gallery, work(9, "bob"))
    gallery.set_disabled("w001", True)
    assert gallery.remove_artist("ann") == 5
    assert [each.id for each in gallery.works()] == found(gallery) == ["w009"]
    with pytest.raises(NotFoundError, match="no work by ann"):
        gallery.remove_artist("ann")


def test_writers_that_race_store_each_work_once(gallery, folder):
    def write(_):
        with Gallery.open(folder) as own:
            return [outcome.status for seed in range(10, 20) for outcome in add(own, work(seed))]

    with ThreadPoolExecutor(3) as pool:
        statuses = [status for some in pool.map(write, range(3)) for status in some]
    assert (statuses.count("added"), statuses.count("unchanged"), len(found(gallery))) == (10, 20, 15)


def test_a_rebuild_resumes_and_catches_up(gallery, folder, monkeypatch):
    monkeypatch.setattr(rebuilding, "_WORKS_A_COMMIT", 2)
    encoder = ToyEncoder("new")

    def interrupt(_):
        raise KeyboardInterrupt

    def change(_):
        if gallery.find("w000"):
            add(gallery, work(9))
            gallery.remove(["w000"])

    with pytest.raises(KeyboardInterrupt):
        rebuild(gallery, encoder, advance=interrupt)
    with pytest.raises(GalleryError, match="gallery rebuild"):
        Gallery.open(folder, fingerprint="new")
    rebuild(gallery, encoder, advance=change)
    assert encoder.described == 6
    with Gallery.open(folder, fingerprint="new") as new:
        assert found(new, "new") == found(gallery) == ["w001", "w002", "w003", "w004", "w009"]
        assert new.search(vector(9, "new"), 1)[0].work == "w009"


def test_the_old_encoder_stays_usable_until_it_is_dropped(gallery, folder):
    gallery.refresh()
    rebuild(gallery, ToyEncoder("new"))
    with Gallery.open(folder, fingerprint="new") as new:
        list(index_works(new, ToyEncoder("new"), [work(8), work(9, "bob")]))
        assert (gallery.behind(), new.behind(), list(check(new))) == (2, 0, [])
        with pytest.raises(GalleryError, match="has not described every work"):
            gallery.refresh()
        gallery.describe_with(ToyEncoder())
        assert len(gallery.styles("bob", gallery.revision())) == 1
        assert "w008" in found(gallery)
        assert (gallery.search(vector(8), 1)[0].work, gallery.behind()) == ("w008", 0)

        add(gallery, work(7))
        rebuild(new, ToyEncoder("new"), drop_others=True)
        assert new.search(vector(7, "new"), 1)[0].work == "w007"
        with pytest.raises(GalleryError, match="gallery rebuild"):
            gallery.refresh()
        with new.database.reading() as connection:
            kept = {row.fingerprint for table in schema.DESCRIPTORS for row in connection.execute(table.select())}
        assert kept == {"new"}


def test_a_rebuild_that_another_undoes_is_not_admitted(gallery, folder):
    with pytest.raises(GalleryError, match="another rebuild"):
        rebuild(gallery, ToyEncoder("slow"), advance=lambda _: rebuild(gallery, ToyEncoder(), drop_others=True))
    assert list(check(gallery)) == []
