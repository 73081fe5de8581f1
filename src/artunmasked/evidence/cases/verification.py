"""Check that nothing in a store has been changed, added or taken out."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec

from artunmasked.evidence.cases import timestamps
from artunmasked.evidence.cases.errors import TimestampError
from artunmasked.evidence.cases.ledger import START, Entry, Ledger, Transaction, hash_of, sha256


class Audit(msgspec.Struct, kw_only=True):
    """What a check found. Whoever keeps `head` elsewhere can later show that the chain was not rewritten."""

    entries: int
    head: str
    faults: list[str] = []
    unchecked_timestamps: int = 0
    vouched: tuple[int, datetime] | None = None  # the last entry that a trusted authority has seen, and when


def verify(ledger: Ledger, *, roots: Path | None = None, earlier_head: str | None = None) -> Audit:
    """Check every link and part, and with `roots` every timestamp. The chain must pass through `earlier_head`."""
    verifier = timestamps.trusting(roots) if roots else None
    with ledger.reading() as chain:
        length, head = chain.head()
    audit, previous, count, passed = Audit(entries=length, head=head), START, 0, earlier_head in (None, START)
    for entry in ledger.entries():
        with ledger.reading() as chain:
            if entry.number > length and chain.head()[0] >= entry.number:
                break  # written since the check began
            faults, response = list(_faults(chain, entry, previous)), chain.timestamp(entry)
        if response is not None and verifier is not None:
            try:
                audit.vouched = entry.number, timestamps.check(response, entry.line, verifier)
            except TimestampError as error:
                faults.append(str(error))
        audit.unchecked_timestamps += response is not None and verifier is None
        audit.faults += [f"entry {entry.number}, of case {entry.case}: {fault}" for fault in faults]
        previous, count, passed = entry.hash, count + 1, passed or entry.hash == earlier_head
    if (count, previous) != (length, head):
        audit.faults.append(f"the chain has {count} entries, and does not end as the record of its {length} says")
    if not passed:
        audit.faults.append(f"no entry has the hash {earlier_head}: the chain has been cut short or rewritten")
    return audit


def _faults(chain: Transaction, entry: Entry, previous: str) -> Iterator[str]:
    if entry.previous != previous:
        yield "it does not follow the entry before it"
    if entry.hash != sha256(entry.line):
        yield "it has been changed"
    parts = chain.parts(entry)
    # Looked up after the parts, so that an erasure during the check is not taken for a loss.
    if hash_of(parts) != entry.contents and (parts or chain.of_case(entry.case)[-1].kind != "erase"):
        yield "its contents have been changed" if parts else "its contents are gone, and no erasure is recorded"
