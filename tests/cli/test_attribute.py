"""`attribute` and `screen --portfolio`, on real models."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from artunmasked.gallery import Gallery, NewWork
from studios import STRANGER, enrol, picture, portfolio


@pytest.fixture
def attribute(run, bundle, studios):
    def attribute(*arguments, gallery=studios / "gallery"):
        return run("attribute", *arguments, "--gallery", gallery, "--bundle", bundle.folder)

    return attribute


def test_json_is_one_line_and_a_bad_file_is_skipped(attribute, studios, files):
    files("notes.txt")
    first, second, *_ = portfolio(studios, "dots")
    ended = attribute(first, second, shutil.copy(first, "again.png"), "notes.txt", "--json")
    answer = json.loads(ended.out)
    assert (ended.status, answer["images"], answer["artists"][0]["artist"]) == (1, 2, "dots")
    assert set(answer["artists"][0]["tags"][0]) == {"name", "rarity", "set_frequency", "artist_frequency"}
    assert "Skipped notes.txt" in ended.err
    assert "2 used, 1 repeated, 1 skipped" in ended.err


def test_the_table_names_an_artist_only_when_it_is_clear(attribute, studios):
    known, unknown = (attribute(studios / "portfolios" / artist) for artist in ("blocks", STRANGER))
    assert (known.status, unknown.status) == (0, 0)
    assert known.out.startswith("The style of 4 images is most like that of blocks")
    assert "% of theirs" in known.out
    assert unknown.out.startswith("The style of 4 images is not clearly that of anyone in the gallery.")


def test_crops_are_cut_from_the_examples_and_names_stay_in_their_folder(attribute, bundle, studios):
    name = "../\x1b[31mAnn"
    enrol("gallery", bundle, [NewWork("w", name, picture("blocks", 0))])
    image = portfolio(studios, "blocks")[0]
    assert "\x1b" not in attribute(image, gallery="gallery").out
    (artist,) = json.loads(attribute(image, "--json", "--crops", "crops", gallery="gallery").out)["artists"]
    assert len(list(Path("crops").rglob("*.png"))) == len(artist["examples"]) > 0

    example = artist["examples"][0]
    with Gallery.open("gallery") as gallery:
        rendition = Image.fromarray(gallery.rendition(gallery.find("w").key))
    crop = Image.open(f"crops/01-31mann/01-{example['concept'].replace(': ', '-')}.png")
    assert np.array_equal(crop, rendition.crop([round(side * rendition.width) for side in example["box"]]))

    refused = attribute(image, "--crops", "crops", gallery="gallery")
    assert (refused.status, refused.out) == (2, "")
    assert "holds other files" in refused.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["attribute", "a.png"], "give --gallery or --server"),
        (["attribute", "a.png", "--server", "127.0.0.1:1", "--crops", "crops"], "--crops needs --gallery"),
        (["screen", "a.png", "--portfolio"], "give --gallery or --server"),
    ],
)
def test_what_cannot_run_says_why(run, files, arguments, message):
    files("a.png")
    ended = run(*arguments)
    assert (ended.status, ended.out) == (2, "")
    assert message in ended.err


def test_no_usable_file_is_no_answer(attribute, files):
    files("notes.txt")
    ended = attribute("notes.txt", "--json")
    assert (ended.status, ended.out) == (2, "")
    assert "none of the files could be used" in ended.err


def test_screening_portfolios_attributes_each_uploader(run, bundle, studios):
    Path("copy.png").write_bytes(picture("dots", 1))
    hatched = portfolio(studios, "hatching")[:2]
    rows = [("copy.png", "ann"), *((path, "bob") for path in hatched), ("missing.png", "eve")]
    Path("uploads.csv").write_text("path,uploader\n" + "".join(f"{path},{uploader}\n" for path, uploader in rows))
    models = "--gallery", studios / "gallery", "--bundle", bundle.folder
    ended = run("screen", "--manifest", "uploads.csv", "--portfolio", "--json", *models)
    results = [json.loads(line) for line in ended.out.splitlines()]
    assert [[match["work"] for match in result["matches"]] for result in results] == [["dots/1"], [], [], []]
    assert "ann: The style of 1 image is most like that of dots" in ended.err
    assert "bob: The style of 2 images is most like that of hatching" in ended.err
    assert "eve:" not in ended.err
