"""Tokens, limits and bad input."""

import subprocess
import sys

import pytest
import urllib3

from api.calls import READ, WRITE, Http, refusal

FILE = ("a.jpg", b"some notes")


def operations(http):
    paths = http("GET", "/openapi.json", token=None).json()["paths"]
    return [(method.upper(), path, each) for path, methods in paths.items() for method, each in methods.items()]


def test_every_route_needs_its_token(http):
    for method, path, operation in operations(http):
        if path in ("/v1/ready", "/v1/live"):
            assert http(method, path, token=None).status == 200
            continue
        writes = method != "GET" and operation["tags"][0] in ("works", "cases")
        assert operation["security"] == [{"write" if writes else "read": []}]
        assert [http(method, path, token=token).status for token in (None, WRITE[:-1])] == [401, 401]
        assert (http(method, path, token=READ).status == 403) == writes


def test_by_default_nobody_writes_and_web_pages_do_not_read(another_api):
    with urllib3.PoolManager(retries=False) as pool:
        http = Http(pool, another_api())
        assert len(http("GET", "/v1/works?limit=2", token=None).json()["works"]) == 2
        for token in (None, WRITE, "None"):
            assert refusal(http("DELETE", "/v1/works/a", token=token))[:2] == (403, "forbidden")
        for header in ({"Host": "pages.test"}, {"Origin": "http://pages.test"}):
            assert http("GET", "/v1/works", token=None, headers=header).status == 403


@pytest.mark.parametrize("tokens", [{"read": ""}, {"write": "short"}, {"read": WRITE, "write": WRITE}])
def test_weak_tokens_are_refused(tokens):
    from artunmasked.serving.errors import ServeError
    from artunmasked.serving.tokens import Tokens

    with pytest.raises(ServeError, match="_TOKEN"):
        Tokens(**tokens)


@pytest.mark.parametrize(
    ("method", "path", "form", "status", "cause"),
    [
        ("POST", "/v1/screen", [("image", FILE)], 422, "image"),
        ("POST", "/v1/screen", [("image", ("a.jpg", b""))], 422, "empty"),
        ("POST", "/v1/screen", [("image", "uploads/a.jpg")], 400, "`image` must be a file"),
        ("POST", "/v1/screen", [("uploader", "ann")], 400, "`image`: Field required"),
        ("POST", "/v1/screen", [("image", FILE), ("licenced", "ann")], 400, "`licenced`"),
        ("POST", "/v1/screen", [("image", FILE), ("image", FILE)], 400, "`image` is given 2 times"),
        ("POST", "/v1/screen?uploader=ann", [("image", FILE)], 400, "`uploader` is in the URL"),
        ("PUT", "/v1/works/a", [("image", FILE), ("artist", " ")], 400, "an artist"),
        ("PUT", "/v1/works/a", [("image", FILE), ("artist", "ann"), ("metadata", "[1]")], 400, "JSON object"),
        ("PUT", "/v1/works/a", [("image", FILE), ("artist", "ann"), ("metadata", "[" * 9999)], 400, "not JSON"),
        ("GET", "/v1/works?artsit=ann", [], 400, "`artsit`"),
        ("GET", "/v1/works?limit=1001", [], 400, "`limit`"),
        ("DELETE", "/v1/works/%E9", [], 400, "UTF-8"),
        ("PATCH", "/v1/works/a", [("disabled", "true")], 400, "application/json"),
        ("POST", "/v1/screen", [], 400, "multipart/form-data"),
        ("DELETE", "/v1/works/", [], 404, "Not Found"),
        ("DELETE", "/v1/works", [], 405, "Not Allowed"),
        ("POST", "/v1/compare", [("upload", FILE), ("work", "absent")], 404, "no work called absent"),
    ],
)
def test_bad_input_is_told_its_cause(http, method, path, form, status, cause):
    got, _, message = refusal(http(method, path, *form))
    assert (got, cause in message) == (status, True), message


def test_bodies_are_bounded_whatever_length_they_declare(http, monkeypatch):
    form, kind = urllib3.encode_multipart_formdata({"image": ("a.jpg", bytes(3000))})
    options = {"headers": {"Content-Type": kind}}
    assert refusal(http("POST", "/v1/screen", body=b"no boundary here", **options))[0] == 400
    assert "cut short" in refusal(http("POST", "/v1/screen", body=form[:-10], **options))[2]
    monkeypatch.setattr("artunmasked.api.gate.MAX_HELD_BYTES", 2000)
    assert refusal(http("POST", "/v1/screen", body=form, **options))[:2] == (503, "busy")
    monkeypatch.setattr("artunmasked.api.gate.MAX_REQUEST_BYTES", 1000)
    for body in (form, iter([form])):
        assert refusal(http("POST", "/v1/screen", body=body, **options))[:2] == (413, "too_large")
    assert http("POST", "/v1/screen", ("image", FILE)).status == 422  # nothing is still counted as held


def test_a_large_upload_is_not_written_to_disk(http, monkeypatch):
    monkeypatch.setattr("tempfile.SpooledTemporaryFile.rollover", lambda _: pytest.fail("it was"))
    assert http("POST", "/v1/screen", ("image", ("a.jpg", bytes(3 * 2**20)))).status == 422


def test_schemathesis_finds_no_fault(another_api, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--phases=fuzzing", "--max-examples=8", "--seed=1", "--suppress-health-check=all"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{another_api(write=WRITE)}/openapi.json", *options]
    run = subprocess.run([*command, "-H", f"Authorization: Bearer {WRITE}"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, (run.stdout + run.stderr).decode()
