import subprocess
import sys
import unicodedata
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from artunmasked.gallery import Gallery, catalogue
from artunmasked.gallery.vectors import VectorIndex
from gallery import toy
from gallery.toy import add, picture, vector, work


@pytest.fixture(params=[1000, 2], ids=["exact", "compressed"])
def exact_up_to(request):
    return request.param


def test_the_nearest_work_comes_first(gallery):
    found = gallery.search(vector(3), 4)
    assert (found[0].work, found[0].artist, found[0].own) == ("w003", "ann", False)
    assert found[0].similarity > 0.99
    assert [each.similarity for each in found] == sorted((each.similarity for each in found), reverse=True)
    assert len(found) == 4
    assert len(gallery.search(vector(3), 50)) == 5
    assert np.abs(gallery.rendition(found[0].key) - np.asarray(picture(3), float)).mean() < 8


def test_an_empty_gallery_finds_nothing(folder):
    empty = Gallery.open(folder, fingerprint="toy", create=True)
    assert (empty.refresh(), empty.search(vector(1), 3), empty.sketches([])) == (0, [], {})


def test_own_works_crowd_out_no_others(gallery):
    decomposed = unicodedata.normalize("NFD", "Dürer")
    add(gallery, *(work(3, decomposed, id=f"stolen-{number}") for number in range(6)))
    for uploader in ("Dürer", decomposed):
        found = gallery.search(vector(3), 2, uploader=uploader)
        assert [each.artist for each in found if each.own] == ["Dürer"] * 2
        assert [each.artist for each in found if not each.own] == ["ann"] * 2
        assert "w003" in [each.work for each in found]


def test_refresh_follows_another_writer(gallery, folder, monkeypatch):
    monkeypatch.setattr(catalogue, "_WORKS_A_READ", 2)
    revisions = [gallery.refresh()]
    removed, replaced = (gallery.search(vector(seed), 1)[0].key for seed in (4, 1))
    other = Gallery.open(folder)
    for change in (
        lambda: other.remove(["w004"]),
        lambda: add(other, work(7)),
        lambda: add(other, work(8, "bob", id="w001"), replace=True),
    ):
        change()
        revisions.append(gallery.refresh())
    assert revisions == sorted(set(revisions))
    assert gallery.refresh() == revisions[-1]

    found = gallery.search(vector(8), 10)
    assert (found[0].work, found[0].artist) == ("w001", "bob")
    assert sorted(each.work for each in found) == ["w000", "w001", "w002", "w003", "w007"]
    keys = {each.key for each in found}
    assert keys.isdisjoint({removed, replaced})
    assert set(gallery.sketches([*keys, removed, replaced])) == keys
    assert gallery.rendition(removed) is None
    assert [each.key for each in Gallery.open(folder).search(vector(8), 10)] == [each.key for each in found]


def test_removed_works_are_not_found_even_before_a_refresh(gallery):
    add(gallery, *(work(3, id=f"twin-{number}") for number in range(30)))
    gallery.refresh()
    gallery.remove(["w003", *(f"twin-{number}" for number in range(30))])
    assert sorted(each.work for each in gallery.search(vector(3), 4)) == ["w000", "w001", "w002", "w004"]


def test_changes_in_mid_load_are_not_missed(gallery, folder, monkeypatch):
    monkeypatch.setattr(catalogue, "_WORKS_A_READ", 2)
    extended, other = VectorIndex.extended, Gallery.open(folder)

    def change_then_extend(index, new):
        if other.find("w000"):
            other.remove(["w000", "w003"])  # one that was read, and one that was not
            add(other, work(7))
        return extended(index, new)

    monkeypatch.setattr(VectorIndex, "extended", change_then_extend)
    assert gallery.searchable() == 4
    assert sorted(each.work for each in gallery.search(vector(0), 9)) == ["w001", "w002", "w004", "w007"]


@pytest.mark.parametrize("exact_up_to", [1000])
def test_another_process_takes_the_gallery_past_the_size_of_exact_search(gallery, folder):
    with Gallery.open(folder, exact_up_to=20) as reader:
        assert reader.searchable() == 5
        subprocess.run([sys.executable, toy.__file__, "index", folder, "5", "60"], check=True, capture_output=True)
        remove = [sys.executable, "-m", "artunmasked", "gallery", "remove", folder, "w002", "w040"]
        subprocess.run(remove, check=True, capture_output=True)
        reader.refresh()
        assert reader.searchable() == 58
        for seed in (2, 3, 40, 59):
            assert reader.search(vector(seed), 10) == gallery.search(vector(seed), 10)
            assert (reader.search(vector(seed), 1)[0].work == f"w{seed:03}") == (seed not in (2, 40))


def test_searchable_counts_as_of_the_last_refresh(gallery):
    assert gallery.searchable() == 5
    gallery.remove(["w000", "w001"])
    add(gallery, work(7))
    assert gallery.searchable() == 5
    gallery.refresh()
    assert gallery.searchable() == 4


def test_a_work_is_found_by_its_id(gallery):
    add(gallery, work(7, id="Dürer/7"))
    assert gallery.find(unicodedata.normalize("NFD", "Dürer/7")).key == gallery.search(vector(7), 1)[0].key
    assert gallery.find("w999") is None


@pytest.mark.parametrize("exact_up_to", [1000])
def test_a_sample_is_seeded_and_uniform_whatever_the_gaps_between_keys(gallery):
    add(gallery, *map(work, range(5, 20)))
    gallery.remove([f"w{seed:03}" for seed in range(3, 19)])
    assert gallery.sample(3, 1) == gallery.sample(3, 1)
    assert sorted(gallery.sample(9, 1), key=lambda each: each.id) == list(gallery.works())
    drawn = Counter(each.id for seed in range(200) for each in gallery.sample(2, seed))
    assert sorted(drawn) == ["w000", "w001", "w002", "w019"]
    assert all(75 < times < 125 for times in drawn.values())


def test_threads_search_while_another_writes(gallery):
    def search(_):
        gallery.refresh()
        best = gallery.search(vector(2), 3)[0]
        return best.work, len(gallery.sketches([best.key]))

    def write():
        for seed in range(10, 20):
            add(gallery, work(seed))
            gallery.remove([f"w{seed:03}"])

    with ThreadPoolExecutor(4) as pool:
        writing = pool.submit(write)
        assert set(pool.map(search, range(60))) == {("w002", 1)}
        writing.result()
