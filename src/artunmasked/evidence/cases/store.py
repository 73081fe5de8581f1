"""Open, decide, read and erase cases."""

import os
import re
import secrets
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import get_args

import msgspec

from artunmasked.evidence.cases import timestamps
from artunmasked.evidence.cases.errors import CaseError, StoreError, TimestampError, UnknownCaseError
from artunmasked.evidence.cases.ledger import Entry, Ledger, Transaction, hash_of, sha256
from artunmasked_client import Dossier
from artunmasked_client.cases import CaseRecord, Decided, Decision, Findings, OriginLabel, PairLabel, Recorded

DEFAULT_STORE = "cases.sqlite"
FINDINGS, PAGE, DECISION = "findings.json", "dossier.html", "decision.json"
_MOST_NAME, _MOST_REASON = 200, 20_000


class CaseStore:
    """Cases in SQLite or PostgreSQL. Every change returns the entry that records it. Threads may share one."""

    def __init__(self, location: str | os.PathLike[str] = DEFAULT_STORE, *, create: bool = True) -> None:
        """`location` is a SQLAlchemy URL, or the path of a SQLite file."""
        self.ledger = Ledger(location, create=create)

    def open(self, dossier: Dossier, files: Mapping[str, bytes]) -> Entry:
        """Open a case. `files` are those that the dossier was asked with, by role: `upload`, `reference`..."""
        inputs = {**files, **dossier.exhibits}
        if {role: sha256(data) for role, data in inputs.items()} != dossier.manifest.inputs:
            raise CaseError("these are not the files that the dossier was made from")
        findings = Findings(origin=dossier.origin, comparison=dossier.comparison, manifest=dossier.manifest)
        parts = inputs | {FINDINGS: msgspec.json.encode(findings), PAGE: dossier.page.encode()}
        with self.ledger.writing() as chain:
            return chain.append(secrets.token_hex(8), "open", parts)

    def decide(self, case: str, decision: Decision) -> Entry:
        """Record a decision. A reviewer's later one replaces their label, and both stay on record."""
        reviewer = unicodedata.normalize("NFC", " ".join(decision.reviewer.split()))
        decision = msgspec.structs.replace(decision, reviewer=reviewer)
        with self.ledger.writing() as chain:
            _check(decision, self._record(chain, case).findings)
            return chain.append(case, "decide", {DECISION: msgspec.json.encode(decision)})

    def erase(self, case: str) -> Entry:
        """Delete a case's images, page and decisions for good. The chain keeps only that it was, and when."""
        with self.ledger.writing() as chain:
            _living(chain, case)
            chain.drop_parts(case)
            return chain.append(case, "erase", {})

    def stamp(self, entry: Entry, authority: str) -> None:
        """Have an RFC 3161 authority vouch for the time of an entry, and so of all before it."""
        response = timestamps.request(authority, entry.line)
        with self.ledger.writing() as chain:
            chain.add_timestamp(entry, response)

    def recorded(self, entry: Entry, authority: str | None) -> Recorded:
        """Stamp an entry if there is an authority, and report on it. It stands even if the authority fails."""
        unstamped = None
        try:
            if authority:
                self.stamp(entry, authority)
        except TimestampError as error:
            unstamped = str(error)
        return Recorded(case=entry.case, number=entry.number, hash=entry.hash, unstamped=unstamped)

    def get(self, case: str) -> CaseRecord:
        with self.ledger.reading() as chain:
            return self._record(chain, case)

    def files(self, case: str) -> dict[str, bytes]:
        """Return what a case was opened with: its inputs by role, `FINDINGS` and `PAGE`."""
        with self.ledger.reading() as chain:
            return intact_parts(chain, _living(chain, case)[0])

    def cases(self, after: int = 0) -> Iterator[CaseRecord]:
        """Yield the cases that are not erased, oldest first, from beyond a `number`."""
        for entry in self.ledger.entries("open", after):
            with suppress(UnknownCaseError):
                yield self.get(entry.case)

    def close(self) -> None:
        self.ledger.close()

    def __enter__(self) -> "CaseStore":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _record(self, chain: Transaction, case: str) -> CaseRecord:
        opening, *later = _living(chain, case)
        try:
            findings = msgspec.json.decode(chain.parts(opening, FINDINGS)[FINDINGS], type=Findings)
            decisions = [
                Decided(time=entry.time, decision=msgspec.json.decode(chain.parts(entry)[DECISION], type=Decision))
                for entry in later
            ]
        except (KeyError, msgspec.DecodeError) as error:
            raise _damaged(chain, case) from error
        return CaseRecord(id=case, number=opening.number, opened=opening.time, findings=findings, decisions=decisions)


def intact_parts(chain: Transaction, entry: Entry) -> dict[str, bytes]:
    """Return an entry's parts, or raise if they are not those that it recorded."""
    if hash_of(parts := chain.parts(entry)) != entry.contents:
        raise _damaged(chain, entry.case)
    return parts


def _living(chain: Transaction, case: str) -> list[Entry]:
    entries = chain.of_case(case) if re.fullmatch("[0-9a-f]+", case) else []
    if not entries:
        raise UnknownCaseError(f"there is no case {case}: `artunmasked case list` shows the ids")
    if entries[-1].kind == "erase":
        raise UnknownCaseError(f"the case {case} was erased on {entries[-1].time}")
    return entries


def _damaged(chain: Transaction, case: str) -> CaseError:
    _living(chain, case)  # it may have been erased while it was being read
    return StoreError(f"the case {case} has been damaged or changed: run `artunmasked case verify`")


def _check(decision: Decision, findings: Findings) -> None:
    comparison = findings.comparison
    labels = get_args(PairLabel if comparison else OriginLabel)
    if decision.label not in labels:
        raise CaseError(f"this case takes one of the labels {', '.join(labels)}, not {decision.label}")
    for name, text, most in (("reviewer", decision.reviewer, _MOST_NAME), ("reason", decision.reason, _MOST_REASON)):
        if not text.strip() or len(text) > most or re.search("[\ud800-\udfff]", text):
            raise CaseError(f"a decision needs a {name}, as UTF-8 text of at most {most:,} characters")
    if comparison and decision.label == "derived" and not decision.acknowledged:
        if comparison.disposition == "monitor":
            raise CaseError("the evidence is fragile: read the dossier, then acknowledge that to decide `derived`")
        if any(caution.code == "leak" for caution in comparison.cautions):
            raise CaseError("an image may be in the calibration: acknowledge that to decide `derived`")
