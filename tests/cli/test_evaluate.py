import json
from dataclasses import replace
from pathlib import Path

import pytest

from artunmasked.gallery import Gallery
from gallery.toy import add, work


def test_derived_images_are_evaluated_and_a_second_run_replaces_the_first(
    run, bundle, paintings, uploads, gallery_path, tmp_path
):
    assert run("derive", paintings, "--out", "set", "--edit", "recompress", "--sample", 2).status == 0
    with (tmp_path / "set/labels.csv").open("a") as labels:
        labels.write(f"{uploads / 'new-abstract.jpg'},real\nabsent.jpg,ai_generated\n")
    command = ("evaluate", "set/labels.csv", "--out", "report", "--bundle", bundle.folder)

    ended = run(*command, "--gallery", gallery_path)
    assert ended.status == 1
    assert ended.out == Path("report/report.txt").read_text()
    assert "absent.jpg: cannot read the file" in ended.out
    report = json.loads(Path("report/report.json").read_text())
    rates = report["groups"]["copy"]["recompress"]["rates"]
    assert [rates[measure]["count"] for measure in ("right_work", "right_artist", "right_relation")] == [2, 2, 2]
    assert report["classes"]["real"]["rates"]["false_match"]["count"] == 0
    lines = [json.loads(line) for line in Path("report/results.jsonl").read_text().splitlines()]
    assert [line["outcomes"].get("right_work") for line in lines] == [True, True, None, None]
    assert Path("report/attribution.png").exists()

    alone = run(*command, "--json", "--against", "report/results.jsonl")
    changes = [json.loads(line) for line in Path("report/changes.jsonl").read_text().splitlines()]
    assert [change["before"] for change in changes] == [
        {"verdict": "copy", "work": line["label"]["work"]} for line in lines[:2]
    ]
    assert "2 of 4 verdicts changed" in alone.err
    assert set(json.loads(alone.out)["overall"]["rates"]) == {"accused", "human_uncertain"}
    assert "matching was not measured" in alone.err
    assert {path.name for path in Path("report").glob("*.png")} == {"verdicts.png", "accusations.png"}


@pytest.mark.parametrize(("rows", "message"), [("", "found no files"), ("a.jpg,real", "start from its own folder")])
def test_labels_of_no_file_are_refused(run, rows, message):
    Path("labels.csv").write_text(f"path,class\n{rows}")
    assert message in run("evaluate", "labels.csv", "--out", "report").err


@pytest.mark.parametrize(
    ("cells", "out", "message"),
    [
        ("absent.jpg,", "report", "line 2: the gallery has no work absent.jpg"),
        ("w1,Bob", "report", "line 2: w1 is by Ann, not by Bob"),
        (",Bob", "report", "line 2: the gallery has no work by Bob"),
        ("w1,", "a.jpg", "a.jpg is a file"),
        ("w1,", "mine", "results.jsonl is not from an evaluation"),
        ("w1,", "report", "no-bundle is not a bundle"),
    ],
)
def test_a_mistake_stops_it_before_any_model_is_loaded(run, files, tmp_path, cells, out, message):
    files("a.jpg", "mine/results.jsonl")
    with Gallery.open(tmp_path / "gallery", create=True) as gallery:
        add(gallery, replace(work(1), id="w1", artist="Ann"))
    Path("labels.csv").write_text(f"path,class,work,artist\na.jpg,copy,{cells}\n")
    ended = run("evaluate", "labels.csv", "--gallery", "gallery", "--out", out)
    assert (ended.status, ended.out, len(ended.err.splitlines())) == (2, "", 1)
    assert message in ended.err
    assert not Path("report").exists()
