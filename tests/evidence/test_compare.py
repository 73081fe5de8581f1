import io
import shutil

import msgspec
import numpy as np
import pytest
from PIL import Image

from artunmasked.demo.painter import paint
from artunmasked.evaluation.edits import edited, jpeg
from artunmasked.evidence.comparer import disposition
from artunmasked.evidence.familiarity import Trace
from artunmasked.evidence.fusion import logistic
from artunmasked.evidence.semantic import Observer
from artunmasked.gallery import Gallery
from artunmasked.policy import Policy
from artunmasked_client import GalleryWork, ImageError, RequestError, Upload
from artunmasked_client.comparisons import Caution, Probe
from artunmasked_client.works import Clearance

replace = msgspec.structs.replace


def test_a_repainting_is_referred_and_its_score_is_explained(dossier):
    found = dossier.comparison
    assert (found.band, found.disposition) == ("probable_derivation", "refer")
    assert found.interval[0] <= found.score <= found.interval[1]
    assert [probe.name for probe in found.probes] == [
        *("palette_scrambled", "edges_only", "layout_jittered", "salient_masked", "palette_control", "near_miss")
    ]
    intercept = msgspec.json.decode(dossier.exhibits["policy"], type=Policy).evidence.intercept
    for parts in (found.contributions.values(), [metric.contribution for metric in found.metrics]):
        assert logistic(sum(parts) + intercept) == pytest.approx(found.score, abs=1e-3)
    assert (found.words.captions, found.words.lexicon) == (None, None)


def test_another_work_in_the_same_manner_raises_no_concern(screener, uploads, paintings):
    found = screener.compare(uploads / "new-abstract.jpg", paintings / "abstract-studio/1.jpg")
    assert found.band in ("independent", "influence")
    assert (found.disposition, found.probes, found.alignment.found) == ("no_concern", [], False)


@pytest.mark.parametrize("edit", ["crop to 20%", "any turn", "in a room"])
def test_an_edit_that_screening_sees_through_is_lined_up_first(screener, paintings, edit):
    work = paintings / "abstract-studio/1.jpg"
    found = screener.compare(edited(Image.open(work), edit, seed=1), work)
    assert found.alignment.found
    assert found.band == "probable_derivation"


def test_a_plain_design_is_not_referred_unless_its_very_pixels_were_taken(inquirer):
    def slab(seed, box):
        picture = Image.new("RGB", (240, 300), (225, 222, 215))
        picture.paste((30, 50, 170), box)
        noise = np.random.default_rng(seed).normal(0, 5, (300, 240, 1))
        return jpeg(Image.fromarray((np.asarray(picture) + noise).astype("u1")))

    first, second = slab(1, (80, 30, 160, 270)), slab(2, (82, 34, 158, 268))
    found = inquirer().compare(first, second)
    assert (found.band, found.disposition, found.cautions[-1].code) == ("probable_derivation", "monitor", "plain")
    copied = inquirer().compare(jpeg(Image.open(io.BytesIO(first)), 90), first)
    assert "plain" not in [caution.code for caution in copied.cautions]


def test_a_near_miss_that_does_as_well_lowers_the_advice_but_not_the_band(screener, repainted):
    found = screener.compare(*repainted, near_miss=edited(Image.open(repainted[1]), "recompress", seed=0))
    assert (found.band, found.disposition) == ("probable_derivation", "monitor")
    assert "near miss" in found.rationale


def test_candidates_come_closest_first_and_the_uploaders_own_last(screener, repainted):
    best, *others = screener.compare_candidates(repainted[0], most=2)
    assert (best.reference.source, best.reference.artist) == ("landscape-studio/2.jpg", "landscape-studio")
    assert [other.disposition for other in others] == ["no_concern"]
    theirs, own = screener.compare_candidates(Upload(repainted[0], uploader="landscape-studio"), most=1)
    assert (theirs.reference.artist, theirs.reference.own) == ("abstract-studio", False)
    assert (own.reference.own, own.band, own.disposition) == (True, "probable_derivation", "no_concern")


def test_a_licence_or_a_clearance_leaves_the_band_and_raises_no_concern(inquirer, gallery_path, repainted, tmp_path):
    upload, work = repainted[0], GalleryWork("landscape-studio/2.jpg")
    with Gallery.open(shutil.copytree(gallery_path, tmp_path / "gallery")) as gallery:
        screener = inquirer(gallery=gallery)
        licensed = screener.compare(Upload(upload, licensed=["landscape-studio"]), work)
        gallery.clearances.add(Clearance(work=work.id, sha256=licensed.upload.sha256))
        cleared = screener.compare(upload, work)
    for found, reason in ((licensed, "has a licence"), (cleared, "already cleared")):
        assert (found.band, found.disposition, reason in found.rationale) == ("probable_derivation", "no_concern", True)


def test_a_leak_blocks_referral_and_strange_images_get_a_warning(inquirer, dossier, repainted, bundle, networks):
    policy = msgspec.json.decode(dossier.exhibits["policy"], type=Policy)
    resized = edited(Image.open(repainted[1]), "recompress", seed=0)
    seen = Trace.of(Observer(bundle, networks).read(resized)).hash
    fusion = replace(policy.evidence, familiar=replace(policy.evidence.familiar, hashes=[seen], limit=0))
    found = inquirer(policy=replace(policy, evidence=fusion)).compare(*repainted)
    assert {caution.code for caution in found.cautions} == {"domain", "leak"}
    assert (found.band, found.disposition) == ("probable_derivation", "review")


def test_advice_never_goes_beyond_the_band():
    holds, fails = (Probe(name="edges_only", expected="survives", score=0.5, kept=0.5, holds=h) for h in (True, False))
    domain = Caution(code="domain", message="")
    assert disposition("influence", [fails], []) == "no_concern"
    assert disposition("potential_derivative", [holds], []) == "review"
    assert disposition("potential_derivative", [holds, fails], []) == "monitor"
    assert disposition("probable_derivation", [holds], [domain]) == "refer"


@pytest.mark.parametrize("size", [(3, 2), (2000, 4)])
def test_odd_shapes_give_finite_evidence(screener, size):
    odd = jpeg(
        Image.fromarray(np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype=np.uint8)).resize(
            (size[0] * 4, size[1] * 4)
        )
    )
    for reference in (odd, jpeg(Image.fromarray(paint(1, 200, 150)))):
        found = screener.dossier(odd, reference).comparison
        assert np.isfinite([found.score, *(metric.value for metric in found.metrics)]).all()


def test_an_error_says_which_image_is_at_fault(screener, repainted, tmp_path):
    upload = repainted[0]
    with pytest.raises(ImageError, match=r"the reference .*gone\.png: cannot read") as raised:
        screener.compare(upload, tmp_path / "gone.png")
    assert raised.value.code == "unreadable"
    with pytest.raises(ImageError, match="the upload: the image is blank"):
        screener.compare(jpeg(Image.new("RGB", (99, 99), "red")), upload)
    with pytest.raises(RequestError, match="no work called nobody"):
        screener.compare(upload, GalleryWork("nobody"))
    with pytest.raises(RequestError, match="1 to 20 candidates"):
        screener.compare_candidates(upload, most=21)


def test_a_calibration_refuses_another_embedder(dossier, inquirer, repainted):
    policy = msgspec.json.decode(dossier.exhibits["policy"], type=Policy)
    other = replace(policy, evidence=replace(policy.evidence, embedder="another"))
    with pytest.raises(RequestError, match="calibrate --pairs"):
        inquirer(policy=other).compare(*repainted)


def test_the_origin_is_screenings_own_answer(screener, dossier, repainted):
    ai = screener.screen(repainted[0]).ai
    assert (dossier.origin.ai.label, dossier.origin.ai.probability) == (
        ai.label,
        pytest.approx(ai.probability, abs=1e-3),
    )
    assert len(set(dossier.origin.tile_scores)) > 1
