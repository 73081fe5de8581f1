import hashlib
import json

import pytest

from artunmasked.cli.pairs_file import read_ratings
from artunmasked.evidence.cases.ledger import hash_of
from evidence.authority import authority, make_certificates, openssl


def test_a_case_from_opening_to_erasure(run, bundle, uploads, gallery_path, tmp_path):
    roots, models = make_certificates(tmp_path / "authority"), ("--bundle", bundle.folder)
    upload = uploads / "abstract-1-cropped.webp"
    with authority(roots.parent) as url:
        case = run("case", "open", upload, "--gallery", gallery_path, "--timestamp", url, *models).out.strip()
        decision = "derived", "--reviewer", "=1+1", "--reason", "a crop"
        unstamped = run("case", "decide", case, *decision, "--timestamp", f"{url}broken")
    assert (unstamped.status, "It is recorded, but" in unstamped.err) == (1, True)
    listed = json.loads(run("case", "list", "--json").out)
    assert listed["findings"]["comparison"]["reference"]["source"] == "abstract-studio/1.jpg"

    verified = run("case", "verify", case, "--roots", roots, *models)
    assert (verified.status, f"{case}: reproduced" in verified.out, "saw entry 1" in verified.out) == (0, True, True)

    assert run("case", "export", "out").status == 0
    folder = tmp_path / "out" / case
    opening = (folder / "opened.entry").read_bytes()
    assert opening.split()[4].decode() == hash_of(
        {part.name: part.read_bytes() for part in (folder / "opened").iterdir()}
    )
    assert (folder / "decided-2.entry").read_text().split()[5] == hashlib.sha256(opening).hexdigest()
    assert b"OK" in openssl(folder, "ts", "-verify", "-data", "opened.entry", "-in", "opened.tsr", "-CAfile", roots)
    (rating,) = read_ratings(tmp_path / "out/pairs.csv")
    assert (rating.upload.read(), rating.label, rating.artist) == (upload.read_bytes(), "derived", "abstract-studio")
    assert ",'=1+1," in (tmp_path / "out/pairs.csv").read_text(encoding="utf-8")
    assert "not an empty folder" in run("case", "export", "out").err

    assert run("case", "erase", case).status == 0
    assert (run("case", "list").out, run("case", "verify").status) == ("", 0)
    assert run("case", "verify", "--head", "f" * 64).status == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["open", "a.png"], "or else on --origin"),
        (["open", "a.png", "a.png", "--origin"], "or else on --origin"),
        (["open", "a.png", "--origin", "--timestamp", "authority.txt"], "http or https"),
        (["verify"], "does not exist"),
    ],
)
def test_mistakes_are_refused_and_make_no_store(run, files, tmp_path, arguments, cause):
    files("a.png")
    done = run("case", *arguments)
    assert (done.status, cause in done.err) == (2, True), done.err
    assert not (tmp_path / "cases.sqlite").exists()
