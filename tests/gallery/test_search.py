import unicodedata
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from artunmasked.gallery import Gallery, catalogue
from artunmasked.gallery.vectors import ExactIndex
from gallery.toy import add, picture, vector, work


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
    monkeypatch.setattr(catalogue, "_CHANGES_A_READ", 2)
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


def test_the_index_agrees_with_brute_force_through_growth_and_removal():
    random = np.random.default_rng(0)
    index, held = ExactIndex(), {}
    for key in range(400):
        held[key] = random.standard_normal(16).astype(np.float32)
        index.add(key, held[key])
        if key % 3 == 0:
            gone = int(random.choice(list(held)))
            index.remove(gone)
            del held[gone]
    query = random.standard_normal(16).astype(np.float32)
    best = sorted(held, key=lambda key: -held[key] @ query)[:10]
    assert index.nearest(query, 10) == [(key, pytest.approx(held[key] @ query, abs=1e-4)) for key in best]
