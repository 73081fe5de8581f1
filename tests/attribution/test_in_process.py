"""Attribution from images to artists, on the real models."""

import io
import shutil

import msgspec
import pytest
from PIL import Image

from artunmasked import Screener
from artunmasked.gallery import Gallery, NewWork
from artunmasked_client import RequestError, Upload
from studios import PORTFOLIO, STRANGER, WORKS, enrol, picture, portfolio, works_of


@pytest.fixture(scope="module")
def screener(studios, bundle):
    with Screener(studios / "gallery", bundle) as opened:
        yield opened


@pytest.fixture(scope="module")
def dots(screener, studios):
    return screener.attribute(portfolio(studios, "dots"))


@pytest.mark.parametrize("artist", WORKS)
def test_a_portfolio_goes_to_its_artist_even_one_with_two_works(screener, studios, artist):
    attribution = screener.attribute(portfolio(studios, artist))
    best, *others = attribution.artists
    assert (best.artist, best.works, attribution.images) == (artist, WORKS[artist], PORTFOLIO)
    assert attribution.in_gallery
    assert best.tag_score < min(other.tag_score or 1 for other in others)
    assert sum(each.score for each in attribution.artists) == pytest.approx(attribution.probability, abs=1e-3)


def test_one_image_gets_an_artist_and_reasons(screener, studios):
    attribution = screener.attribute(str(portfolio(studios, "hatching")[0]))
    assert (attribution.images, attribution.shortlist[0]) == (1, "hatching")
    assert {tag.set_frequency for tag in attribution.artists[0].tags} == {1}


def test_a_portfolio_by_nobody_in_the_gallery_is_said_to_be_so(screener, studios):
    attribution = screener.attribute(portfolio(studios, STRANGER))
    assert not attribution.in_gallery
    assert attribution.probability < 0.5
    assert set(attribution.shortlist) == set(WORKS)


def test_the_reasons_are_shared_tags_named_attributes_and_examples(dots):
    best = dots.artists[0]
    assert len(best.tags) == 10
    for tag in best.tags + best.attributes:
        assert 1 <= tag.rarity <= len(WORKS)
        assert tag.set_frequency * PORTFOLIO in (2, 3, 4)
        assert round(tag.artist_frequency * best.works, 2) in (2, 3, 4, 5)
    assert {"palette warmth: very warm", "texture: busy"} <= {tag.name for tag in best.attributes}
    assert {each.concept for each in best.examples} == {part for tag in best.tags for part in tag.name.split(" + ")}
    for example in best.examples:
        left, top, right, bottom = example.box
        assert example.work.startswith("dots/")
        assert 0 <= left < right <= 1
        assert 0 <= top < bottom <= 1


def test_order_and_repeats_change_nothing_and_bad_images_are_listed(screener, studios, dots):
    files, blank = portfolio(studios, "dots"), io.BytesIO()
    Image.new("RGB", (64, 64), "white").save(blank, "PNG")
    bad = [Upload(b"words", source="a.txt"), Upload(blank.getvalue(), source="b.png")]
    attribution = screener.attribute([*bad, *reversed(files), files[0].read_bytes()])
    assert [(each.source, each.error.code) for each in attribution.skipped] == [
        ("a.txt", "not_an_image"),
        ("b.png", "blank"),
    ]
    assert msgspec.structs.replace(attribution, skipped=[]) == dots


def test_with_no_images_or_no_artists_nobody_is_named(screener, studios, bundle, tmp_path):
    Gallery.open(tmp_path / "empty", create=True).close()
    with Screener(tmp_path / "empty", bundle) as empty:
        answers = screener.attribute([]), empty.attribute(portfolio(studios, "dots")[0])
    assert [(each.artists, each.in_gallery, each.images) for each in answers] == [([], False, 0), ([], False, 1)]
    with Screener(None, bundle) as without, pytest.raises(RequestError, match="give the screener a gallery"):
        without.attribute([])


def test_a_set_past_the_limit_is_refused(screener, monkeypatch):
    monkeypatch.setattr("artunmasked_client.portfolio.MAX_IMAGES", 2)
    with pytest.raises(RequestError, match="attribute a sample"):
        screener.attribute([b"", b"", b""])


def test_signatures_follow_the_gallery(studios, bundle, tmp_path):
    path, images = shutil.copytree(studios / "gallery", tmp_path / "gallery"), portfolio(studios, STRANGER)[:2]
    with Screener(path, bundle) as screener:

        def artists():
            return {each.artist: each.works for each in screener.attribute(images).artists}

        assert artists() == WORKS
        enrol(path, bundle, works_of(STRANGER, 3))
        assert next(iter(artists().items())) == (STRANGER, 3)
        enrol(path, bundle, [NewWork("dots/0", "blocks", picture("dots", 0))], replace=True)
        with Gallery.open(path) as gallery:
            gallery.remove(["rings/0", "rings/1", f"{STRANGER}/1"])
        followed = screener.attribute(images)
    assert {each.artist: each.works for each in followed.artists} == {
        "dots": 4,
        "hatching": 5,
        "blocks": 6,
        STRANGER: 2,
    }
    with Screener(path, bundle) as fresh:
        assert fresh.attribute(images) == followed


def test_a_shortlist_adds_matches_and_hides_none(studios, bundle, tmp_path):
    path, image = shutil.copytree(studios / "gallery", tmp_path / "gallery"), picture("blocks", 0)
    enrol(path, bundle, [NewWork("again", "another", image)])
    policy = bundle.manifest.policy
    narrow = msgspec.structs.replace(policy, matching=msgspec.structs.replace(policy.matching, candidates=1))
    with Screener(path, bundle, policy=narrow) as screener:

        def matched(*shortlist):
            return {match.artist for match in screener.screen(Upload(image, shortlist=shortlist)).matches}

        (found,) = matched()
        (missed,) = {"blocks", "another"} - {found}
        assert matched("dots", "unknown") == {found}
        assert matched(missed) == {found, missed}
    with pytest.raises(RequestError, match="a list of at most 100"):
        Upload(image, shortlist="blocks")
