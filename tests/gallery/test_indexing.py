import hashlib
import itertools
from datetime import datetime, timezone

import pytest
from PIL import Image

from artunmasked.gallery import Gallery, GalleryError, index_works, indexing
from gallery.toy import ToyEncoder, add, picture, png, work


def stored(gallery, work_id):
    return next(each for each in gallery.works() if each.id == work_id)


def test_a_work_keeps_its_particulars(gallery, tmp_path):
    path = tmp_path / "large.png"
    picture(9).resize((1600, 1200)).save(path)
    before = datetime.now(timezone.utc)
    add(gallery, work(9, image=path, metadata={"title": "Nymphéas", "year": 1906}))
    kept = stored(gallery, "w009")
    assert (kept.width, kept.height, kept.metadata) == (1600, 1200, {"title": "Nymphéas", "year": 1906})
    assert kept.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert before <= kept.enrolled <= datetime.now(timezone.utc)
    assert gallery.rendition(kept.key).shape == (384, 512, 3)


def test_known_files_are_not_decoded_or_described(gallery, monkeypatch):
    decoded, decode, encoder = [], indexing.decode, ToyEncoder()
    monkeypatch.setattr(indexing, "decode", lambda data: decoded.append(data) or decode(data))
    outcomes = list(index_works(gallery, encoder, map(work, range(6)), replace=True))
    assert [outcome.status for outcome in outcomes] == ["unchanged"] * 5 + ["added"]
    assert (len(decoded), encoder.described, gallery.refresh()) == (1, 1, 6)


@pytest.mark.parametrize("rival", [work(9, id="w001"), work(1, "bob")], ids=["bytes", "artist"])
def test_a_taken_id_needs_replace(gallery, rival):
    before = stored(gallery, "w001")
    [outcome] = add(gallery, rival)
    assert (outcome.status, outcome.error.code) == ("failed", "conflict")
    assert "--replace" in outcome.error.message
    assert stored(gallery, "w001") == before

    assert add(gallery, rival, replace=True)[0].status == "replaced"
    after = stored(gallery, "w001")
    assert (after.artist, after.sha256) == (rival.artist, hashlib.sha256(rival.image).hexdigest())
    assert after.key > before.key


def test_inputs_that_share_an_id_never_replace_each_other(gallery):
    outcomes = add(gallery, work(7), work(7), work(8, id="w007"), work(1), work(9, id="w001"), replace=True)
    assert [outcome.status for outcome in outcomes] == ["added", "unchanged", "failed", "unchanged", "failed"]


def test_a_bad_replacement_leaves_the_old_work(gallery):
    before = stored(gallery, "w001")
    assert add(gallery, work(1, image=b"not an image"), replace=True)[0].status == "failed"
    assert stored(gallery, "w001") == before


def test_new_metadata_is_stored_and_none_erases_nothing(gallery):
    before = stored(gallery, "w001")
    assert add(gallery, work(1, metadata={"title": "Dawn"}))[0].status == "updated"
    assert add(gallery, work(1))[0].status == "unchanged"
    after = stored(gallery, "w001")
    assert (after.metadata, after.key, after.enrolled) == ({"title": "Dawn"}, before.key, before.enrolled)


def test_ids_compare_composed_and_may_be_undecodable(gallery):
    add(gallery, work(7, id="cafe\u0301"), work(8, id="caf\udce9"))
    assert add(gallery, work(7, id="café"))[0].status == "unchanged"
    assert gallery.remove(["cafe\u0301", "caf\udce9"]) == 2


def test_bad_works_fail_alone_and_in_order(gallery, tmp_path):
    blank = png(Image.new("RGB", (64, 64), "ivory"))
    images = [b"", b"some notes", blank, tmp_path / "absent.png"]
    outcomes = add(gallery, *(work(10 + n, image=image) for n, image in enumerate(images)), work(8, " "), work(9))
    codes = [outcome.error and outcome.error.code for outcome in outcomes]
    assert codes == ["empty", "not_an_image", "blank", "unreadable", "unnamed", None]
    assert gallery.count() == 6


def test_outcomes_stream_and_are_already_stored(gallery, folder):
    first = next(index_works(gallery, ToyEncoder(), map(work, itertools.count(100))))
    assert stored(Gallery.open(folder), first.id)


def test_another_encoder_cannot_write(gallery, folder):
    with pytest.raises(GalleryError, match="gallery rebuild"):
        list(index_works(Gallery.open(folder), ToyEncoder("other"), [work(9)]))
    assert gallery.count() == 5
