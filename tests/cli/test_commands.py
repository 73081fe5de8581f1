"""The commands from end to end, on real models."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from artunmasked.policy_file import write_policy


@pytest.fixture
def run(run, bundle, monkeypatch):
    monkeypatch.setenv("ARTUNMASKED_BUNDLE", str(bundle.folder))
    return run


@pytest.fixture
def art(paintings, tmp_path):
    """art/ann/1.jpg and art/bob/2.jpg, and a third painting in spare.jpg."""
    for source, name in zip(
        sorted(paintings.glob("*/*")), ("art/ann/1.jpg", "art/bob/2.jpg", "spare.jpg"), strict=False
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, tmp_path / name)
    return tmp_path / "art"


def lines(ended):
    return [json.loads(line) for line in ended.out.splitlines()]


def listed(run, gallery):
    return {work["id"]: work["artist"] for work in lines(run("gallery", "list", gallery, "--json"))}


def test_index_adds_what_is_new_and_replaces_only_when_told(run, art):
    gallery = art / "gallery"  # among its own input
    assert run("index", gallery, art).status == 0
    assert listed(run, gallery) == {"ann/1.jpg": "ann", "bob/2.jpg": "bob"}

    shutil.copy("spare.jpg", art / "ann/1.jpg")
    refused = run("index", gallery, art)
    assert refused.status == 1
    assert "--replace" in refused.out
    assert "1 unchanged" in refused.err
    assert run("index", gallery, art, "--replace").out.split() == ["replaced", "ann/1.jpg", "by", "ann"]

    assert run("index", gallery, "spare.jpg", "--artist", "Cy").status == 0
    assert run("gallery", "remove", gallery, "bob/2.jpg", "absent").status == 2
    assert run("gallery", "remove", gallery, "bob/2.jpg").status == 0
    assert listed(run, gallery) == {"ann/1.jpg": "ann", "spare.jpg": "Cy"}
    assert run("gallery", "list", gallery).out.splitlines()[2].split()[-2:] == ["Cy", "spare.jpg"]


def test_a_manifest_is_indexed_and_damage_is_found_and_mended(run, art):
    (art / "works.csv").write_text("Path;Artist;ID;Title\nann\\1.jpg;Ann Lee;w1;Dawn\nbob\\2.jpg;Bob;;\nabsent.jpg;Bob")
    assert run("index", "gallery", "--manifest", art / "works.csv").status == 1
    works = lines(run("gallery", "list", "gallery", "--json"))
    assert [(work["id"], work["artist"], work["metadata"]) for work in works] == [
        ("bob/2.jpg", "Bob", {}),
        ("w1", "Ann Lee", {"title": "Dawn"}),
    ]

    shutil.rmtree(art)
    with closing(sqlite3.connect("gallery/gallery.sqlite")) as connection, connection:
        connection.execute("DELETE FROM vectors WHERE key = 1")
    damaged = run("gallery", "check", "gallery")
    assert (damaged.status, damaged.out.split(":")[0]) == (1, "w1")
    assert run("gallery", "rebuild", "gallery").status == 0
    assert run("gallery", "check", "gallery").status == 0


def test_screen_gives_a_row_for_every_file(run, art, files, gallery_path):
    (art / "bob/2.jpg").write_bytes(b"")
    files("art/notes.txt", "art/.DS_Store", "art/out.jsonl")
    ended = run("screen", "art", "absent.jpg", "--gallery", gallery_path, "--json", "--out", "art/out.jsonl")
    assert ended.status == 1
    copy, *failed = lines(ended)
    assert copy["verdict"] == "copy"
    assert [each["error"]["code"] for each in failed] == ["empty", "not_an_image", "unreadable"]
    assert (art / "out.jsonl").read_text() == ended.out
    assert ended.err.endswith("4 files: 3 error, 1 copy. Passed over 1 stray file.\n")


def test_screen_takes_uploaders_and_ids_from_a_manifest(run, paintings, gallery_path, tmp_path):
    painting = sorted(paintings.glob("*/*"))[0]
    (tmp_path / "list.csv").write_text(f"id,path,uploader\nu1,{painting},\nu2,{painting},someone else\n")
    ended = run(
        "screen", "--manifest", "list.csv", "--uploader", painting.parent.name, "--gallery", gallery_path, "--json"
    )
    assert ended.status == 0
    assert [(each["source"], each["matches"][0]["own"], each["verdict"] == "copy") for each in lines(ended)] == [
        ("u1", True, False),
        ("u2", False, True),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not allow such names")
def test_any_name_is_indexed_and_screened(run, art, tmp_path):
    (tmp_path / "odd/[b]\udcff").mkdir(parents=True)
    shutil.copy("spare.jpg", "odd/[b]\udcff/a\n\x1b[2J")
    assert run("index", "gallery", "odd").status == 0
    ended = run("screen", "odd", "--gallery", "gallery")
    assert ended.status == 0
    _, row, match = ended.out.splitlines()
    assert row.endswith(r"odd/[b]\udcff/a\n\x1b[2J")
    assert r"copy of [b]\udcff/a\n\x1b[2J by [b]\udcff" in match


def test_screen_takes_a_policy_file(run, art, bundle):
    path = art / "policy.json"  # among its own input
    write_policy(path, bundle, bundle.manifest.policy, {})
    edited = json.loads(path.read_bytes()) | {"policy": {"detection": {"human_below": 0, "ai_from": 0}}}
    path.write_text(json.dumps(edited))
    assert [each["verdict"] for each in lines(run("screen", art, "--policy", path, "--json"))] == ["ai_generated"] * 2


def test_screen_gives_heat_maps(run, uploads, gallery_path):
    (result,) = lines(run("screen", *uploads.glob("*-cropped.*"), "--gallery", gallery_path, "--json", "--heat-maps"))
    assert result["matches"][0]["heat_map"]["cosines"]
