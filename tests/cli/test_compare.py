import json

import pytest


def test_compare_prints_json_and_writes_the_dossier(run, bundle, uploads, paintings, tmp_path):
    pair = uploads / "abstract-1-cropped.webp", paintings / "abstract-studio/1.jpg"
    done = run("compare", *pair, "--json", "--report", "case.html", "--bundle", bundle.folder)
    found = json.loads(done.out)
    assert (done.status, found["band"]) == (0, "probable_derivation")
    assert found["interval"][0] <= found["score"] <= found["interval"][1]
    assert list(found["channels"]) == ["perceptual", "compositional", "semantic"]
    assert found["rationale"] in (tmp_path / "case.html").read_text(encoding="utf-8")


def test_without_a_reference_the_gallerys_nearest_works_are_compared(run, bundle, uploads, gallery_path):
    options = "--gallery", gallery_path, "--candidates", 2, "--bundle", bundle.folder
    done = run("compare", uploads / "new-landscape.jpg", *options)
    assert (done.status, done.out.count(", by landscape-studio"), done.out.count("no concern")) == (0, 2, 2)


def test_origin_gives_an_ai_verdict_its_page(run, bundle, uploads, tmp_path):
    done = run("origin", uploads / "new-abstract.jpg", "--report", "origin.html", "--bundle", bundle.folder)
    assert (done.status, "Tiles" in done.out) == (0, True)
    assert "Origin of an image" in (tmp_path / "origin.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.png"], "nothing to compare with"),
        (["a.png", "gone.png"], "gone.png does not exist"),
        (["a.png", "."], "is a folder"),
        (["a.png", "a.png", "--work", "w"], "not both"),
        (["a.png", "--work", "w"], "give --gallery or --server"),
        (["a.png", "a.png", "--report", "a.png"], "ends in .html"),
        (["a.png", "a.png", "--report", "nowhere/a.html"], "cannot write"),
        (["a.png", "--server", "127.0.0.1:1", "--captions", "blip"], "in this process"),
    ],
)
def test_mistakes_are_refused_before_any_model_loads(run, files, arguments, cause):
    files("a.png")
    done = run("compare", *arguments)
    assert (done.status, cause in done.err) == (2, True), done.err
