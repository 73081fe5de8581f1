import csv
import json

import pytest

from artunmasked.cli.results_file import ResultsFile
from artunmasked.cli.results_table import ResultsTable
from artunmasked_client import AiAssessment, Declaration, ImageError, Result, UnreachableError, Upload
from examples import a_match

ODD = 'a\n[red]b[/]\x1b[2J\x9b\u202e\u2028:smile:,"画.jpg'
FAILED = Upload("bad.jpg").failed(ImageError("empty", "the file is empty"))


def result(name):
    matches = [
        a_match(work="mine", artist="me", relation="copy", score=0.99, own=True),
        a_match(work=name, artist=name, relation="imitation", score=0.9, own=False),
    ]
    return Result(source=name, verdict="imitation", ai=AiAssessment(label="ai", probability=0.97), matches=matches)


def write(path, results):
    with ResultsFile(path).writing() as write:
        for each in results:
            write(each)


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_shows_any_name_as_text(capsys):
    table = ResultsTable()
    table.write(result(ODD))
    table.write(FAILED)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 6
    assert all(line.isprintable() for line in lines)
    assert lines[1].split() == ["imitation", "0.97", "ai", r'a\n[red]b[/]\x1b[2J\x9b\u202e\u2028:smile:,"画.jpg']
    assert "own work" in lines[2]
    assert lines[5].strip() == "the file is empty"


def test_what_a_label_rests_on_is_shown(tmp_path, capsys):
    provenance = [
        Declaration(standard="c2pa", declares="generated", tool=ODD, signature="valid", claimed_signer=ODD),
        Declaration(standard="c2pa", declares="generated", signature="invalid"),
    ]
    ai = AiAssessment(label="ai", probability=0.02, basis="metadata", provenance=provenance)
    declared = Result(source="a.png", verdict="ai_generated", ai=ai)
    ResultsTable().write(declared)
    _, row, valid, invalid = capsys.readouterr().out.splitlines()
    assert row.split() == ["ai_generated", "ai", "(metadata)", "a.png"]
    assert valid.isprintable()
    assert "generated (signed; signer not verified" in valid
    assert invalid.strip() == "a C2PA manifest is invalid, and was ignored"
    write(tmp_path / "a.csv", [declared, result("b.png")])
    assert [row["ai_basis"] for row in rows(tmp_path / "a.csv")] == ["metadata", "pixels"]


def test_files_keep_names_exactly(tmp_path):
    write(tmp_path / "a.jsonl", [FAILED, result(ODD)])
    write(tmp_path / "a.CSV", [FAILED, result(ODD)])
    assert [json.loads(line)["source"] for line in (tmp_path / "a.jsonl").read_text().splitlines()] == ["bad.jpg", ODD]
    bad, good = rows(tmp_path / "a.CSV")
    assert (bad["verdict"], bad["error_code"]) == ("error", "empty")
    assert (good["source"], good["work"], good["score"], good["own"], good["matches"]) == (
        ODD,
        ODD,
        "0.9",
        "false",
        "2",
    )


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1"])
def test_no_name_becomes_a_formula(tmp_path, name):
    write(tmp_path / "a.csv", [result(name), result(f"a;{name}")])
    whole, split = rows(tmp_path / "a.csv")
    assert [whole[column][0] for column in ("source", "work", "artist")] == ["'"] * 3
    assert split["source"].startswith("a;'")


def test_earlier_results_outlive_a_run_that_screened_nothing(tmp_path):
    def no_server():
        yield FAILED
        raise UnreachableError("no server")

    path = tmp_path / "a.jsonl"
    path.write_text("earlier")
    with pytest.raises(UnreachableError):
        write(path, no_server())
    assert path.read_text() == "earlier"
    write(path, [FAILED])
    assert json.loads(path.read_text())["source"] == "bad.jpg"


def test_results_reach_the_file_as_they_come(tmp_path):
    with ResultsFile(tmp_path / "a.csv").writing() as write:
        write(result("a.jpg"))
        assert len(rows(tmp_path / "a.csv")) == 1
