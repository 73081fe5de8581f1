"""The cascade's logic, on networks whose answers the test chooses."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from artunmasked.bundle import Geometry
from artunmasked.case import Case
from artunmasked.decision import verdict
from artunmasked.demo.painter import paint
from artunmasked.detection.detector import Detector
from artunmasked.intake.prepare import Prepared
from artunmasked.policy import DetectionPolicy
from artunmasked_client import AiAssessment, Declaration
from examples import a_match

POLICY = DetectionPolicy(human_below=0.3, ai_from=0.9, more_tiles_from=0.8, more_tiles_below=0.95)
NETWORKS = {
    # A tile's first value is its logit plus 10, and an image's logit is the mean of its tiles'.
    "tile_encoder": lambda batch: {"features": batch["pixels"][:, 0, 0, :1] - 10.0},
    "aggregator": lambda batch: {"logit": batch["features"].sum(axis=1) / batch["mask"].sum(axis=1, keepdims=True)},
}
TILE = paint(1)[100:324, 200:424]


def case(*logits, side=500, blank=False, provenance=(), tile=TILE):
    tiles = np.stack([tile] * len(logits))
    tiles[:, 0, 0, 0] = np.add(logits, 10)
    upload = Prepared(
        sha256="",
        width=900,
        height=side,
        blank=blank,
        overview=None,
        square=None,
        tiles=tiles,
        provenance=list(provenance),
    )
    return Case(source="", uploader=None, upload=upload, embedding=np.zeros(1), patches=None, first_tile=logits[:1])


def assess(*cases):
    return Detector(NETWORKS, Geometry(square=168, tile=224, max_tiles=3), POLICY).assess(cases)


def test_only_close_calls_get_more_tiles():
    results = assess(case(-3, 9, 9), case(2, 4, 3), case(0, 9, 9), case(5, -9, -9), case(2.5, -4), case(2.5))
    assert [(result.label, result.tiles) for result in results] == [
        ("human", 1),
        ("ai", 3),
        ("uncertain", 1),
        ("ai", 1),
        ("uncertain", 2),
        ("ai", 1),
    ]
    assert results[1].probability == pytest.approx(1 / (1 + np.exp(-3)), abs=1e-4)


@pytest.mark.parametrize("logit", [-9, 9])
def test_what_cannot_be_judged_is_uncertain_with_the_reason(logit):
    small, blank = assess(case(logit, side=223), case(logit, blank=True))
    assert (small.label, blank.label) == ("uncertain", "uncertain")
    assert "too small" in small.reason
    assert "blank" in blank.reason


def as_jpeg(tile, quality):
    file = io.BytesIO()
    Image.fromarray(tile).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def noisy(tile, deviation):
    return np.random.default_rng(0).normal(tile, deviation).clip(0, 255).astype(np.uint8)


def enlarged(tile, times):
    thumbnail = cv2.resize(tile, None, fx=1 / times, fy=1 / times, interpolation=cv2.INTER_AREA)
    return cv2.resize(thumbnail, tile.shape[:2], interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize(
    ("wear", "mild", "ruinous", "cause"),
    [(as_jpeg, 40, 12, "compressed"), (noisy, 8, 35, "noisy"), (enlarged, 2, 8, "enlarged")],
)
def test_ruinous_damage_is_uncertain_with_the_reason_and_ordinary_wear_is_judged(wear, mild, ruinous, cause):
    worn, ruined = assess(case(2, 9, tile=wear(TILE, mild)), case(2, 9, tile=wear(TILE, ruinous)))
    assert (worn.label, worn.reason, worn.tiles) == ("ai", None, 2)
    assert (ruined.label, ruined.tiles) == ("uncertain", 1)
    assert "too damaged" in ruined.reason
    assert cause in ruined.reason


def test_a_declaration_decides_the_label_and_leaves_the_probability_to_the_pixels():
    declared = [
        Declaration(standard="c2pa", declares="capture", signature="invalid"),
        Declaration(standard="iptc", declares="generated"),
    ]
    clear, close, small = assess(
        case(-3, provenance=declared), case(2, 4, 3, provenance=declared), case(-3, side=9, provenance=declared)
    )
    for result in clear, close, small:
        assert (result.label, result.basis, result.tiles, result.reason) == ("ai", "metadata", 1, None)
        assert result.provenance == declared
    assert clear.probability == assess(case(-3))[0].probability


@pytest.mark.parametrize(
    ("declares", "signature"),
    [
        ("generated", "invalid"),
        ("edit", "valid"),
        ("generated_or_edit", "unsigned"),
        ("ingredient", "valid"),
        ("capture", "valid"),
        ("other", "valid"),
    ],
)
def test_other_declarations_neither_accuse_nor_clear(declares, signature):
    declared = [Declaration(standard="c2pa", declares=declares, signature=signature)]
    results = assess(case(-3, provenance=declared), case(2, 4, 3, provenance=declared))
    assert [(each.label, each.basis, each.tiles) for each in results] == [("human", "pixels", 1), ("ai", "pixels", 3)]
    assert results[0].provenance == declared


def test_another_artists_work_sets_the_verdict_and_ones_own_does_not():
    generated = AiAssessment(label="ai", probability=0.99)
    own = a_match(work="a", artist="me", relation="copy", score=1, own=True)
    theirs = a_match(work="b", artist="you", relation="imitation", score=0.7, own=False)
    assert verdict(generated, [own]) == "ai_generated"
    assert verdict(generated, [own, theirs]) == "imitation"
