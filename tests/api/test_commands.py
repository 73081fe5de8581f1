"""The command line, against a server and against PostgreSQL."""

import json
import shutil

import pytest

from api.calls import READ, WRITE
from artunmasked_client import GalleryWork, RemoteCases, Upload
from cli.conftest import run as run


@pytest.fixture
def served(run, live, remote, monkeypatch):
    monkeypatch.setenv("ARTUNMASKED_TOKEN", WRITE)
    monkeypatch.setenv("ARTUNMASKED_READ_TOKEN", READ)
    return lambda *arguments: run(*arguments, "--server", live.address)


@pytest.fixture
def studio(tmp_path, painting, new_work):
    """A folder of zoë's, with one work of her own, one of another artist's, and a file that is no image."""
    (folder := tmp_path / "zoë").mkdir()
    shutil.copy(new_work, folder / "own.jpg")
    shutil.copy(painting, folder / "taken.jpg")
    (folder / "notes.jpg").write_text("notes")
    return folder


def test_works_are_kept_on_a_server(served, studio, painting, monkeypatch):
    original = f"{painting.parent.name}/{painting.name}"
    indexed = served("index", studio)
    assert [line.split()[0] for line in indexed.out.splitlines()] == ["failed", "added", "added", "conflict"]
    assert (indexed.status, f"taken.jpg: copy of {original}" in indexed.out) == (1, True)

    assert served("gallery", "disable", "taken.jpg").status == 0
    assert "taken.jpg (disabled)" in served("gallery", "list", "--artist", "zoë").out
    assert served("gallery", "clear-pair", "own.jpg", studio / "own.jpg").status == 0
    shown = json.loads(served("gallery", "show", "own.jpg").out)
    assert [each["sha256"] for each in shown["clearances"]] == [shown["sha256"]]
    table = served("screen", studio, "--licensed", painting.parent.name).out
    assert ("cleared)" in table, "licensed)" in table) == (True, True)

    assert "no work called absent" in served("gallery", "remove", "own.jpg", "absent").err
    assert "Removed 2 works" in served("gallery", "remove", "--artist", "zoë").err
    monkeypatch.setenv("ARTUNMASKED_TOKEN", READ)
    assert "needs the write token" in served("index", studio).err


def test_a_case_that_is_decided_independent_is_not_flagged_again(served, remote, client, http, new_work):
    remote.enrol("new", "zoë", new_work)
    case = served("case", "open", new_work, "--work", "new").out.strip()
    page = http("GET", f"/v1/cases/{case}/dossier", token=READ)
    assert ("zoë" in page.data.decode(), page.headers["Content-Security-Policy"][:7]) == (True, "sandbox")

    def flagged_after(label, reviewer):
        options = "--reviewer", reviewer, "--reason", "I looked", "--acknowledge"
        assert served("case", "decide", case, label, *options).status == 0
        return client.screen(new_work).matches[0].flagged

    decisions = ("independent", "ann"), ("derived", "bob"), ("influence", "bob")
    assert [flagged_after(*each) for each in decisions] == [False, True, False]
    assert "influence (bob)" in served("case", "list").out
    assert served("case", "erase", case).status == 0
    assert http("GET", f"/v1/cases/{case}").status == 404


def test_a_case_knows_of_a_licence(live, painting):
    artist = painting.parent.name
    with RemoteCases(live.address, token=WRITE) as cases:
        case = cases.open(Upload(painting, licensed=["bob", artist]), GalleryWork(f"{artist}/{painting.name}")).case
        assert cases.get(case).findings.comparison.disposition == "no_concern"
        assert cases.page(case).lower().startswith(b"<!doctype html")


def test_commands_take_a_postgresql_url(run, postgresql, bundle, gallery_path, studio, painting):
    url, models = postgresql.new_database(), ("--bundle", bundle.folder)
    copied = run("gallery", "copy", gallery_path, url)
    assert (copied.status, "w%3Ard" in copied.err) == (0, False)
    assert f"by {painting.parent.name}" in run("index", url, studio / "taken.jpg", "--conflicts", *models).out
    result = json.loads(run("screen", painting, "--gallery", url, "--licensed", "zoë", "--json", *models).out)
    assert {match["artist"]: match["licensed"] for match in result["matches"]} == {
        "zoë": True,
        painting.parent.name: False,
    }
    assert [run("gallery", command, url).status for command in ("create", "compact", "check")] == [0, 0, 0]
