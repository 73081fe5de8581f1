"""Write cases to a folder, as files that can be read and checked without ArtUnmasked."""

import csv
import tempfile
from collections.abc import Iterable
from pathlib import Path

from artunmasked.cli.errors import UsageError
from artunmasked.cli.results_format import FORMULA
from artunmasked.evidence.cases.store import CaseStore, intact_parts
from artunmasked_client.cases import CaseRecord

PAIRS = "pairs.csv"


def write_cases(folder: Path, store: CaseStore, records: Iterable[CaseRecord]) -> tuple[int, int]:
    """Return the numbers of cases and of labels. The folder appears whole or not at all."""
    target = folder.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{folder} is not an empty folder: export to a new one")
    target.parent.mkdir(parents=True, exist_ok=True)
    cases = labels = 0
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".export-") as scratch:
        (staging := Path(scratch, "cases")).mkdir()
        with (staging / PAIRS).open("w", encoding="utf-8-sig", newline="") as file:
            table = csv.writer(file)
            table.writerow(["upload", "reference", "label", "rater", "artist"])
            for record in records:
                _write_entries(staging / record.id, store, record)
                rows = _labels(record)
                table.writerows([FORMULA.sub(r"\1'", cell) for cell in row] for row in rows)
                cases, labels = cases + 1, labels + len(rows)
        if target.exists():
            target.rmdir()
        staging.rename(target)
    return cases, labels


def _write_entries(folder: Path, store: CaseStore, record: CaseRecord) -> None:
    with store.ledger.reading() as chain:
        for entry in chain.of_case(record.id):
            name = "opened" if entry.kind == "open" else f"decided-{entry.number}"
            (folder / name).mkdir(parents=True)
            for part, data in intact_parts(chain, entry).items():
                (folder / name / Path(part).name).write_bytes(data)
            (folder / f"{name}.entry").write_bytes(entry.line)
            if response := chain.timestamp(entry):
                (folder / f"{name}.tsr").write_bytes(response)


def _labels(record: CaseRecord) -> list[list[str]]:
    if (comparison := record.findings.comparison) is None:
        return []
    files = [f"{record.id}/opened/{role}" for role in ("upload", "reference")]
    return [[*files, label, reviewer, comparison.reference.artist or ""] for reviewer, label in record.labels.items()]
