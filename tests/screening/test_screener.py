import hashlib
import io
import itertools
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from artunmasked import Screener, load_encoder
from artunmasked.demo.painter import paint
from artunmasked.gallery import Gallery, NewWork, index_works
from artunmasked_client import ImageError, Upload

SAMPLE = Path(__file__).parents[3] / "shared/corpus/sample"
SOURCE = "landscape-studio/1.jpg"


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def found(result):
    return [(match.work, match.relation) for match in result.matches]


@pytest.fixture(scope="module")
def screener(bundle, gallery_path):
    with Screener(gallery_path, bundle) as screener:
        yield screener


@pytest.fixture(scope="module")
def encoder(bundle):
    return load_encoder(bundle)


@pytest.fixture
def screener_of(bundle, encoder, tmp_path):
    """Index {id: image} in a new gallery, each under the artist before the slash, and screen against it."""

    def build(images):
        with Gallery.open(tmp_path / "gallery", fingerprint=encoder.fingerprint, create=True) as gallery:
            list(index_works(gallery, encoder, [NewWork(id_, id_.split("/")[0], data) for id_, data in images.items()]))
            assert gallery.count() == len(images)
        return Screener(tmp_path / "gallery", bundle)

    return build


def test_the_sample_uploads_are_what_their_names_say(screener, uploads):
    results = {Path(result.source).stem: result for result in screener.screen_many(sorted(uploads.iterdir()))}
    assert {name: found(result) for name, result in results.items()} == {
        "abstract-1-cropped": [("abstract-studio/1.jpg", "copy")],
        "landscape-1-resized": [(SOURCE, "copy")],
        "landscape-2-repainted": [("landscape-studio/2.jpg", "imitation")],
        "new-abstract": [],
        "new-landscape": [],
    }
    assert results["landscape-2-repainted"].verdict == "imitation"


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda image: encoded(image, "JPEG", quality=25), id="recompressed"),
        pytest.param(lambda image: encoded(image.resize((160, 120)), "JPEG", quality=60), id="thumbnail"),
        pytest.param(lambda image: encoded(image.resize((2400, 1800)), "JPEG"), id="enlarged"),
        pytest.param(lambda image: encoded(image.resize((400, 400)), "WEBP"), id="squashed"),
        pytest.param(lambda image: encoded(ImageOps.mirror(image)), id="mirrored"),
        pytest.param(lambda image: encoded(image.convert("L")), id="grey"),
        pytest.param(lambda image: encoded(ImageOps.expand(image, 50, "white")), id="matted"),
    ],
)
def test_an_edited_original_is_a_copy(screener, paintings, edit):
    result = screener.screen(edit(Image.open(paintings / SOURCE)))
    assert (result.verdict, found(result)) == ("copy", [(SOURCE, "copy")])


def test_own_work_is_marked_and_does_not_set_the_verdict(screener, paintings):
    result = screener.screen(paintings / SOURCE, uploader="landscape-studio")
    assert [(match.work, match.own) for match in result.matches] == [(SOURCE, True)]
    assert result.verdict in {"real", "uncertain", "ai_generated"}
    assert result.sha256 == hashlib.sha256((paintings / SOURCE).read_bytes()).hexdigest()
    assert screener.screen(paintings / SOURCE, uploader="abstract-studio").verdict == "copy"


def test_own_copies_do_not_crowd_out_the_artist_they_were_taken_from(bundle, screener_of):
    work = Image.fromarray(paint(7))
    stolen = {
        f"thief/{n}": encoded(work, "JPEG", quality=99 - n) for n in range(bundle.manifest.policy.matching.candidates)
    }
    with screener_of(stolen | {"artist/work": encoded(work.resize((320, 240)))}) as screener:
        result = screener.screen(encoded(work), uploader="thief")
    assert result.verdict == "copy"
    assert [match.work for match in result.matches if not match.own] == ["artist/work"]


def line_drawing(seed, ink):
    image = Image.new("RGBA", (600, 600))
    for stroke in np.random.default_rng(seed).integers(40, 560, (6, 8)):
        ImageDraw.Draw(image).line(stroke.tolist(), ink, width=3)
    return image


@pytest.mark.parametrize("ink", ["black", "white"])
def test_line_drawings_on_transparency_match_only_themselves(screener_of, ink):
    with screener_of({f"a/{seed}": encoded(line_drawing(seed, ink)) for seed in range(3)}) as screener:
        assert found(screener.screen(encoded(line_drawing(3, ink)))) == []
        assert found(screener.screen(encoded(line_drawing(1, ink).resize((400, 400))))) == [("a/1", "copy")]


def test_a_shared_frame_is_no_match(screener_of):
    def framed(seed):
        frame = Image.fromarray(paint(1))
        frame.paste(Image.fromarray(paint(seed, 400, 300)), (120, 90))
        return encoded(frame)

    with screener_of({"a/first": framed(2)}) as screener:
        assert found(screener.screen(framed(4))) == []


@pytest.mark.parametrize("band", [1, 64, 128], ids=["gradient", "stripes", "horizon"])
def test_a_colour_field_matches_its_copy_and_no_other(screener_of, band):
    def field(top, bottom):
        levels = Image.linear_gradient("L").resize((500, 600)).point(lambda level: level // band * band)
        return ImageOps.colorize(levels, top, bottom)

    with screener_of({"a/red": encoded(field("darkred", "orange"))}) as screener:
        assert screener.screen(encoded(field("darkred", "orange").resize((250, 300)), "JPEG")).verdict == "copy"
        assert found(screener.screen(encoded(field("navy", "skyblue")))) == []


@pytest.mark.parametrize("colour", [(255, 255, 255, 255), (0, 0, 0, 255), (200, 30, 30, 0)])
def test_a_blank_image_matches_nothing_and_is_not_accused(screener, colour):
    result = screener.screen(encoded(Image.new("RGBA", (500, 400), colour)))
    assert (result.verdict, result.matches) == ("uncertain", [])


def test_a_bad_image_raises_alone_and_is_a_result_among_many(screener, paintings, tmp_path):
    with pytest.raises(ImageError, match="empty"):
        screener.screen(b"")
    results = list(screener.screen_many([b"text", Upload(paintings / SOURCE, source="ours"), tmp_path / "absent"]))
    assert [result.error and result.error.code for result in results] == ["not_an_image", None, "unreadable"]
    assert (results[1].source, results[1].verdict) == ("ours", "copy")


def test_an_endless_iterable_is_read_lazily(screener):
    counter = itertools.count()
    assert len(list(itertools.islice(screener.screen_many(b"" for _ in counter), 3))) == 3
    assert next(counter) < 2000


def test_without_a_gallery_there_is_detection_alone(bundle, paintings):
    with Screener(bundle=bundle) as screener:
        result = screener.screen(paintings / SOURCE)
    assert (result.matches, result.versions.gallery) == ([], None)
    assert 0 < result.ai.probability < 1


@pytest.mark.skipif(not SAMPLE.exists(), reason="needs the corpus of real images")
def test_the_shipped_detector_tells_real_paintings_from_generated_ones(screener):
    human, generated = (
        list(screener.screen_many(sorted((SAMPLE / "uploads" / kind).iterdir())[::4])) for kind in ("human", "ai")
    )
    assert not any(result.verdict in {"ai_generated", "copy", "imitation"} for result in human)
    assert np.mean([a.ai.probability > b.ai.probability for a in generated for b in human]) > 0.9
