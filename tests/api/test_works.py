"""A work's life on a server, through the Python client."""

import hashlib

import msgspec
import pytest
from tritonclient.grpc import InferenceServerClient

from artunmasked import load_encoder
from artunmasked.gallery import Gallery, NewWork, check, index_works
from artunmasked_client import Attribution, Clearance, ConflictError, ImageError, NotFoundError, Result, Upload
from artunmasked_client.connection import key_header
from operations.calls import count, until


def test_a_work_is_found_from_its_enrolment_to_its_removal(remote, client, new_work):
    enrolment = remote.enrol("zoë/1", "zoë", new_work, {"title": "Dawn"})
    assert (enrolment.status, enrolment.conflicts, enrolment.work.metadata) == ("added", [], {"title": "Dawn"})
    result = client.screen(new_work)
    assert [(match.work, match.enrolled) for match in result.matches] == [("zoë/1", enrolment.work.enrolled)]
    assert result.versions.gallery >= enrolment.revision

    assert remote.enrol("zoë/1", "zoë", new_work) == msgspec.structs.replace(enrolment, status="unchanged")
    with pytest.raises(ConflictError, match="by zoë"):
        remote.enrol("zoë/1", "eve", new_work)
    assert list(remote.works("zoë")) == [remote.get("zoë/1")] == [enrolment.work]

    assert remote.set_disabled("zoë/1", True).disabled
    assert client.screen(new_work).matches == []
    remote.set_disabled("zoë/1", False)
    assert client.screen(new_work).verdict == "copy"
    assert remote.remove_artist("zoë") == 1
    assert client.screen(new_work).matches == []
    with pytest.raises(NotFoundError):
        remote.get("zoë/1")


def test_the_server_stores_what_indexing_would(live, remote, bundle, new_work, tmp_path):
    key = remote.enrol("new", "zoë", new_work).work.key
    with Gallery.open(tmp_path / "local", create=True) as local, Gallery.open(live.gallery_url) as served:
        list(index_works(local, encoder := load_encoder(bundle), [NewWork("new", "zoë", new_work)]))
        assert (served.rendition(key) == local.rendition(1)).all()
        [best] = served.search(encoder.describe([local.rendition(1)])[0].vector, 1)
        assert (best.work, best.similarity) == ("new", pytest.approx(1, abs=1e-3))
        assert list(check(served)) == []


def test_an_artist_is_told_of_a_thief_who_enrolled_first(remote, new_work):
    theft = remote.enrol("stolen", "eve", new_work.read_bytes() + b"\0", conflicts=False)
    assert theft.conflicts is None
    [conflict] = remote.enrol("mine", "zoë", new_work).conflicts
    assert (conflict.work, conflict.artist, conflict.relation) == ("stolen", "eve", "copy")
    assert conflict.enrolled == theft.work.enrolled


def test_licensed_and_cleared_matches_set_no_verdict(remote, client, painting):
    def screened(**options):
        result = client.screen(Upload(painting, **options))
        return result.verdict == "copy", result.matches[0].licensed, result.matches[0].cleared

    assert screened(licensed=["someone", painting.parent.name]) == (False, True, False)
    work = f"{painting.parent.name}/{painting.name}"
    clearance = Clearance(work=work, sha256=hashlib.sha256(painting.read_bytes()).hexdigest(), uploader="bob")
    remote.clearances.add(clearance)
    assert remote.clearances.of(work) == [clearance]
    assert (screened(uploader="bob"), screened(uploader="eve")) == ((False, False, True), (True, False, False))
    remote.clearances.withdraw(clearance)
    assert screened(uploader="bob") == (True, False, False)


def test_any_id_means_itself_and_no_other(remote, new_work):
    ids = ["a", "a\n", "..", "a/../b", "/%2F?#+ "]
    assert [remote.enrol(each, "zoë", new_work, conflicts=False).work.id for each in ids] == ids
    remote.remove(["a\n", ".."])
    assert [work.id for work in remote.works("zoë")] == ["/%2F?#+ ", "a", "a/../b"]


def test_a_bad_image_is_not_enrolled(remote):
    with pytest.raises(ImageError) as refusal:
        remote.enrol("notes", "zoë", b"some notes")
    assert (refusal.value.code, list(remote.works("zoë"))) == ("not_an_image", [])


def test_http_answers_as_grpc_does(http, client, painting, new_work):
    artist = painting.parent.name
    screened = http("POST", "/v1/screen", ("image", painting), ("licensed", artist), ("heat_maps", "true"))
    expected = client.screen(Upload(painting, source=painting.name, licensed=[artist], heat_maps=True))
    assert msgspec.json.decode(screened.data, type=Result) == expected
    attributed = http("POST", "/v1/attribute", ("images", painting), ("images", new_work))
    assert msgspec.json.decode(attributed.data, type=Attribution) == client.attribute([painting, new_work])


def test_calls_wait_for_postgresql_to_come_back(live, postgresql, http, remote, client, new_work):
    remote.enrol("new", "zoë", new_work)
    postgresql.stop()
    try:
        answers = http("GET", "/v1/works"), http("POST", "/v1/screen", ("image", new_work))
        until(lambda: b"the gallery cannot be read" in http("GET", "/v1/ready").data)
    finally:
        postgresql.start()
    until(lambda: http("GET", "/v1/ready").status == 200)
    assert count(live, "restarts_total") == 0
    assert [(each.status, each.headers["Retry-After"]) for each in answers] == [(503, "1")] * 2
    assert client.screen(new_work).matches[0].work == remote.get("new").id


def test_the_databases_password_is_not_given_to_callers(live):
    with InferenceServerClient(live.address, channel_args=[("grpc.enable_http_proxy", 0)]) as triton:
        config = str(triton.get_model_config("decide", headers=key_header(live.endpoint.credentials)))
    assert "postgresql://tester@" in config
    assert "w%3Ard" not in config
