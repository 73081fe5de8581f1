import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from artunmasked.evidence.cases.errors import CaseError, StoreError, TimestampError, UnknownCaseError
from artunmasked.evidence.cases.ledger import sha256
from artunmasked.evidence.cases.reproduction import reproduce
from artunmasked.evidence.cases.store import FINDINGS, CaseStore
from artunmasked.evidence.cases.verification import verify
from artunmasked_client.cases import Decision, Findings
from evidence.authority import authority, make_certificates

replace = msgspec.structs.replace
AGREED = Decision(reviewer="first reviewer", label="derived", reason="the same hills and houses")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cases.sqlite"


@pytest.fixture
def store(path):
    with CaseStore(path) as opened:
        yield opened


@pytest.fixture
def files(repainted):
    return {"upload": repainted[0].read_bytes()}


@pytest.fixture
def case(store, dossier, files):
    return store.open(dossier, files).case


def tamper(path, script):
    connection = sqlite3.connect(path)
    connection.executescript(script)
    connection.close()


def test_a_case_keeps_every_decision_and_each_reviewers_latest_label(store, case, dossier):
    store.decide(case, AGREED)
    store.decide(case, replace(AGREED, reviewer="second reviewer"))
    store.decide(case, replace(AGREED, reviewer=" first  reviewer", label="influence"))
    (record,) = store.cases()
    assert record.findings.comparison == dossier.comparison
    assert (len(record.decisions), record.labels) == (3, {"first reviewer": "influence", "second reviewer": "derived"})
    assert verify(store.ledger).faults == []


def test_erasing_leaves_nothing_in_the_file_and_the_chain_holds(store, case, path, files):
    head = store.decide(case, AGREED).hash
    secrets = [b"first reviewer", b"landscape-2-repainted", files["upload"][5000:5040]]
    assert all(secret in path.read_bytes() for secret in secrets[:2])
    store.erase(case)
    assert not any(secret in path.read_bytes() for secret in secrets)
    audit = verify(store.ledger, earlier_head=head)
    assert (audit.entries, audit.faults, list(store.cases())) == (3, [], [])
    for call in (store.get, store.files, store.erase, lambda case: store.decide(case, AGREED)):
        with pytest.raises(UnknownCaseError, match="was erased"):
            call(case)


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("UPDATE case_parts SET data = x'00' WHERE name = 'upload'", "entry 1.*contents have been changed"),
        ("DELETE FROM case_parts WHERE number = 2", "entry 2.*no erasure is recorded"),
        ("UPDATE case_entries SET time = '2001' WHERE number = 2", "entry 2.*has been changed"),
        ("DELETE FROM case_entries WHERE number = 2", "entry 3.*does not follow"),
        ("DELETE FROM case_entries WHERE number = 3", "does not end as"),
        (
            "DELETE FROM case_entries WHERE number = 3;"
            "UPDATE case_head SET length = 2, hash = (SELECT hash FROM case_entries WHERE number = 2)",
            "cut short or rewritten",
        ),
    ],
)
def test_each_kind_of_tampering_is_found(store, case, path, script, fault):
    store.decide(case, AGREED)
    head = store.decide(case, AGREED).hash
    tamper(path, script)
    assert re.search(fault, verify(store.ledger, earlier_head=head).faults[0])


def test_changed_files_are_not_handed_out(store, case, path):
    tamper(path, "UPDATE case_parts SET data = x'00' WHERE name = 'upload'")
    with pytest.raises(StoreError, match="case verify"):
        store.files(case)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_writers_that_race_make_one_chain(kind, request, path, dossier, files):
    url = f"sqlite:///{path}" if kind == "sqlite" else request.getfixturevalue(kind).new_database()

    def work(number):
        with CaseStore(url) as store:
            case = store.open(dossier, files).case
            store.decide(case, AGREED)
            assert store.files(case)["upload"] == files["upload"]
            if number % 2:
                store.erase(case)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(6)))
    with CaseStore(url, create=False) as store:
        audit = verify(store.ledger)
        assert (audit.entries, audit.faults, len(list(store.cases()))) == (15, [], 3)


def test_what_cannot_be_recorded_is_refused(store, case, dossier, files):
    with pytest.raises(CaseError, match="not the files"):
        store.open(dossier, {"upload": b"another"})
    for change, cause in [({"label": "human"}, "labels derived"), ({"reason": " "}, "needs a reason")]:
        with pytest.raises(CaseError, match=cause):
            store.decide(case, replace(AGREED, **change))
    with pytest.raises(UnknownCaseError, match="no case"):
        store.get("\0")
    fragile = store.open(replace(dossier, comparison=replace(dossier.comparison, disposition="monitor")), files).case
    with pytest.raises(CaseError, match="acknowledge"):
        store.decide(fragile, AGREED)
    assert store.decide(fragile, replace(AGREED, acknowledged=True)).number == 3


def test_a_store_that_cannot_be_opened_says_why_and_hides_its_password(tmp_path):
    (tmp_path / "notes.txt").write_text("These are notes, and they are long enough to be mistaken for a header.")
    with pytest.raises(StoreError, match="not a database"):
        CaseStore(tmp_path / "notes.txt")
    with pytest.raises(StoreError, match="does not exist"):
        CaseStore(tmp_path / "typo.sqlite", create=False)
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]
    with pytest.raises(StoreError) as raised:
        CaseStore(f"postgresql://user:hunter2@/cases?host={tmp_path}")
    assert "hunter2" not in str(raised.value)


def test_a_case_is_reproduced_without_its_gallery(store, case, bundle, networks):
    files = store.files(case)
    findings = msgspec.json.decode(files[FINDINGS], type=Findings)
    assert findings.manifest.inputs["near_miss"] == sha256(files["near_miss"])
    other = replace(findings, comparison=replace(findings.comparison, score=0.25))
    (difference,) = reproduce(files | {FINDINGS: msgspec.json.encode(other)}, bundle, networks)
    assert difference.startswith("the score was 0.25")
    other = replace(findings, manifest=replace(findings.manifest, bundle="older"))
    assert "--bundle" in reproduce(files | {FINDINGS: msgspec.json.encode(other)}, bundle, networks)[0]


def test_a_timestamp_holds_for_its_own_entry_and_authority_only(store, case, path, tmp_path):
    roots, strangers = (make_certificates(tmp_path / name) for name in ("ours", "theirs"))
    entry = store.decide(case, AGREED)
    with authority(roots.parent) as url:
        with pytest.raises(TimestampError, match="gave no timestamp"):
            store.stamp(entry, f"{url}broken")
        store.stamp(entry, url)
    audit = verify(store.ledger, roots=roots)
    assert (audit.faults, audit.vouched[0], verify(store.ledger).unchecked_timestamps) == ([], 2, 1)
    assert "timestamp does not hold" in verify(store.ledger, roots=strangers).faults[0]
    tamper(path, "UPDATE case_timestamps SET number = 1")
    assert "timestamp does not hold" in verify(store.ledger, roots=roots).faults[0]
