"""Styles, and the sources of concepts behind them. No network runs."""

import cv2
import numpy as np
import pytest

from artunmasked.attribution.concepts import WHOLE, Concept, Seen
from artunmasked.attribution.measured import MeasuredAttributes
from artunmasked.attribution.space import LearnedConcepts, StyleSpace
from artunmasked.attribution.styles import StyleEncoder
from artunmasked_client import RequestError
from artunmasked_sparse_ops import NONE

WIDTH = 32
SAME = np.eye(WIDTH, dtype=np.float32)
SPACE = StyleSpace("toy", np.zeros(WIDTH, np.float32), SAME, SAME, SAME)


def seen(overview=None, concept=0, patches=None):
    overview = np.zeros((8, 8, 3), np.uint8) if overview is None else overview
    return Seen(
        overview, SAME[concept : concept + 1], np.zeros((100, WIDTH), np.float32) if patches is None else patches
    )


def attributes(overview):
    source = MeasuredAttributes()
    levels = [source.concepts[place] for place in np.flatnonzero(source.score([seen(overview)])[0])]
    return {concept.aspect: concept.name for concept in levels}


def test_measured_attributes_mean_what_they_say():
    rows, columns = np.indices((256, 256))
    board = np.repeat(255 * ((rows // 32 + columns // 32) % 2)[..., None], 3, axis=2).astype(np.uint8)
    assert attributes(board).items() >= {
        ("palette strength", "greyish"),
        ("contrast", "high"),
        ("line strength", "hard"),
        ("line direction", "level and upright"),
    }
    dusk = cv2.resize(np.array([[[130, 20, 0]], [[110, 30, 0]]], np.uint8), (256, 256))
    assert attributes(dusk).items() >= {
        ("palette tone", "dark"),
        ("palette strength", "vivid"),
        ("palette warmth", "very warm"),
        ("contrast", "low"),
        ("texture", "smooth"),
    }


def test_a_learned_concept_is_located_where_its_patches_are():
    patches = np.zeros((10, 10, WIDTH), np.float32)
    patches[1:5, 6:10, 3] = patches[6:10, 0:4, 7] = 1
    boxes = LearnedConcepts(SPACE).locate(seen(patches=patches.reshape(100, WIDTH)), np.array([3, 7]))
    assert boxes == pytest.approx(np.array([[0.6, 0.1, 1, 0.5], [0, 0.6, 0.4, 1]]))


def test_any_source_gives_tags_by_z_score_within_its_aspects():
    class Written:
        concepts = tuple(Concept(aspect, str(number)) for aspect in ("medium", "mood") for number in range(8))

        def score(self, images):
            # The best mood scores far below the worst medium, as captions of different forms do.
            return np.array([[9, 9, 9.1, 9, 9, 9, 9, 9.02, 0, 0, 0, 0, 0, 0.1, 0, 0]] * len(images))

        def locate(self, image, tags):
            return np.full((len(tags), 4), WHOLE)

    encoder = StyleEncoder("toy", SPACE, Written())
    (style,) = encoder.read(*encoder.describe([seen()]))
    assert [str(Written.concepts[tag]) for tag in style["tags"] if tag != NONE] == ["mood: 5", "medium: 2"]


def test_styles_that_the_encoder_did_not_write_are_refused():
    encoder = StyleEncoder("ours", SPACE, LearnedConcepts(SPACE))
    data = b"".join(encoder.describe([seen(concept=4), seen(concept=9)]))
    assert encoder.read(data)["tags"][:, 0].tolist() == [4, 9]

    def changed(field, value):
        styles = encoder.read(data).copy()
        styles[field][1] = value
        return styles.tobytes()

    damaged = ("fingerprint", b"else"), ("tags", WIDTH), ("attributes", -2), ("vector", np.nan)
    for bad in (data[:-1], *(changed(*each) for each in damaged)):
        with pytest.raises(RequestError, match="send the images again"):
            encoder.read(bad)
