import json

import pytest
from PIL import Image

from artunmasked.cli.errors import UsageError
from artunmasked.cli.pairs_file import read_ratings
from artunmasked.demo.painter import paint
from artunmasked.evidence import fitting


def test_calibrate_fits_pairs_and_compare_then_knows_them(run, bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_LEAST_OF_EACH", 5)
    works, rows = 7, ["upload;reference;label;rater", "gone.jpg;0.jpg;derived;a"]
    for number in range(works):
        work = Image.fromarray(paint(number, 128, 96))
        work.save(tmp_path / f"{number}.jpg")
        work.save(tmp_path / f"copy-{number}.jpg", quality=30)
        other = f"{(number + 2) % works}.jpg;{number}.jpg"
        rows += [f"copy-{number}.jpg;{number}.jpg;Derived;{rater}" for rater in "ab"]
        rows += [f"{other};independent;a", f"{other};{'influence' if number else 'derived'};b"]
    (tmp_path / "pairs.csv").write_text("\n".join(rows))

    done = run("calibrate", "--pairs", "pairs.csv", "--out", "policy.json", "--bundle", bundle.folder)
    assert done.status == 1, done.err
    for line in (
        "7 derived pairs and 6 others",
        "1 pair on which",
        "Cohen's kappa of a, b, on 14",
        "Fleiss'",
        "gone.jpg",
    ):
        assert line in done.out
    done = run("compare", "copy-3.jpg", "3.jpg", "--json", "--policy", "policy.json", "--bundle", bundle.folder)
    found = json.loads(done.out)
    assert (found["score"] > 0.5, found["disposition"] != "refer") == (True, True)
    assert "leak" in [caution["code"] for caution in found["cautions"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("upload,label\na.png,derived", "line 2: no reference"),
        ("upload,reference,label\na.png,b.png,guilty", "line 2: the `label` must be"),
        ("upload,reference,label\na.png,b.png,derived\na.png,b.png,influence", "line 3: line 2 has another label"),
        ("upload,reference,label", "lists no pairs"),
    ],
)
def test_a_mistake_in_the_pairs_is_named_with_its_line(tmp_path, text, cause):
    (tmp_path / "pairs.csv").write_text(text)
    with pytest.raises(UsageError, match=cause):
        read_ratings(tmp_path / "pairs.csv")
