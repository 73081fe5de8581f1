"""`artunmasked case`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.backend import Backend, load_captioner
from artunmasked.cli.compare import (
    NearMissOption,
    ReferenceArgument,
    ReferencesOption,
    UploadArgument,
    UploaderOption,
    WorkOption,
    named_reference,
    nearest_works,
)
from artunmasked.cli.errors import SOME_FAILED, UsageError
from artunmasked.cli.options import BundleOption, CaptionsOption, JsonOption, PolicyOption, ServerOption
from artunmasked_client import GalleryWork, RemoteCases, Upload
from artunmasked_client.cases import CaseRecord, Decision, Label, Recorded
from artunmasked_client.inquiries import Inquiry

if TYPE_CHECKING:
    from artunmasked.evidence.cases.store import CaseStore

app = typer.Typer(no_args_is_help=True, help="Keep dossiers and decisions in an audit trail.")

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="FILE|URL",
        envvar="ARTUNMASKED_CASES",
        help="SQLite or PostgreSQL. By default the server's store, or without a server cases.sqlite.",
    ),
]
AuthorityOption = Annotated[
    str | None,
    typer.Option("--timestamp", metavar="URL", envvar="ARTUNMASKED_TSA", help="An RFC 3161 authority to stamp it."),
]
KeeperOption = Annotated[
    str | None, typer.Option("--server", metavar="HOST:PORT", help="Use a server's store, unless --store is given.")
]
CaseArgument = Annotated[str, typer.Argument(metavar="CASE", help="The case's id.")]
CasesArgument = Annotated[list[str] | None, typer.Argument(metavar="CASE", help="Their ids. By default, all.")]


@app.command("open")
def open_case(
    upload: UploadArgument,
    reference: ReferenceArgument = None,
    work: WorkOption = None,
    gallery: ReferencesOption = None,
    server: ServerOption = None,
    origin: Annotated[bool, typer.Option("--origin", help="A case on whether the upload was generated.")] = False,
    uploader: UploaderOption = None,
    near_miss: NearMissOption = None,
    store: StoreOption = None,
    authority: AuthorityOption = None,
    as_json: JsonOption = False,
    captions: CaptionsOption = None,
    bundle: BundleOption = None,
    policy: PolicyOption = None,
) -> None:
    """Make a dossier, store it with its inputs, and print the case's id. With no reference, take the closest work."""
    backend = Backend(gallery=gallery, server=server, bundle=bundle, policy=policy, captions=captions)
    named = named_reference(reference, work, backend, upload, near_miss)
    if origin == (named is not None) and (origin or not backend.has_gallery):
        raise UsageError("a case is on a reference (a file, --work, or the closest in a gallery), or else on --origin")
    # Read once, so that the case holds the very bytes that were examined.
    files = Inquiry.of("dossier", upload, named, near_miss).files
    paths = {"upload": upload, "reference": reference, "near_miss": near_miss}
    held = {role: Upload(data, source=str(paths[role]), uploader=uploader) for role, data in files.items()}
    with _cases(store, server, authority, create=True) as cases:
        with backend.open() as screener:
            if named is None and not origin:
                named = GalleryWork(nearest_works(screener, held["upload"])[0].reference.source)
            pair, control = (held["upload"], held.get("reference", named)), held.get("near_miss")
            if isinstance(cases, RemoteCases):
                recorded = cases.open(*pair, near_miss=control)
            else:
                inputs = {str(role): data for role, data in files.items()}
                recorded = cases.recorded(cases.open(screener.dossier(*pair, near_miss=control), inputs), authority)
        record = cases.get(recorded.case)
    terminal.emit(terminal.json_line(record) if as_json else record.id)
    _report(recorded, f"Opened: {_summary(record)}")


@app.command()
def decide(
    case: CaseArgument,
    label: Annotated[Label, typer.Argument(help="The first three are for a pair, the others for an origin.")],
    reviewer: Annotated[str, typer.Option(metavar="NAME", help="Who decides.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What they saw, in their own words.")],
    acknowledge: Annotated[
        bool, typer.Option("--acknowledge", help="They know that the evidence is fragile, or leaked.")
    ] = False,
    store: StoreOption = None,
    server: KeeperOption = None,
    gallery: Annotated[
        str | None, typer.Option("--gallery", metavar="GALLERY", help="Clear the pair here, if nobody says `derived`.")
    ] = None,
    authority: AuthorityOption = None,
) -> None:
    """Record a reviewer's decision."""
    decision = Decision(reviewer=reviewer, label=label, reason=reason, acknowledged=acknowledge)
    Backend(gallery=gallery, server=server)
    with _cases(store, server, authority) as cases:
        if isinstance(cases, RemoteCases):
            recorded = cases.decide(case, decision)
        elif gallery is None:
            recorded = cases.recorded(cases.decide(case, decision), authority)
        else:
            from artunmasked.evidence.cases.clearing import follow_decisions
            from artunmasked.gallery import Gallery

            with Gallery.open(gallery) as opened:
                recorded = cases.recorded(cases.decide(case, decision), authority)
                follow_decisions(cases.get(case), opened)
    _report(recorded, f"Decided {label}")


@app.command("list")
def list_cases(store: StoreOption = None, server: KeeperOption = None, as_json: JsonOption = False) -> None:
    """List the cases, oldest first."""
    with _cases(store, server) as cases:
        for record in cases.cases():
            labels = ", ".join(f"{label} ({reviewer})" for reviewer, label in record.labels.items()) or "undecided"
            line = terminal.printable(f"{record.id}  {record.opened[:10]}  {_summary(record)}; {labels}")
            terminal.emit(terminal.json_line(record) if as_json else line)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    ids: CasesArgument = None,
    store: StoreOption = None,
) -> None:
    """Write cases as plain files, and their decisions as pairs.csv, which `calibrate --pairs` reads."""
    from artunmasked.cli.case_folder import write_cases

    with open_store(store) as cases:
        written, labels = write_cases(folder, cases, list(map(cases.get, dict.fromkeys(ids))) if ids else cases.cases())
    terminal.note(f"Wrote {terminal.counted(written, 'case')} and {terminal.counted(labels, 'label')} to {folder}")


@app.command()
def erase(
    case: CaseArgument, store: StoreOption = None, server: KeeperOption = None, authority: AuthorityOption = None
) -> None:
    """Delete a case's images, dossier and decisions for good. The chain of hashes still holds."""
    with _cases(store, server, authority) as cases:
        _report(
            cases.erase(case) if isinstance(cases, RemoteCases) else cases.recorded(cases.erase(case), authority),
            "Erased",
        )


@app.command()
def verify(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="CASE", help="Also run these again, from their manifests.")
    ] = None,
    head: Annotated[str | None, typer.Option(metavar="HASH", help="A hash noted earlier, that must be there.")] = None,
    roots: Annotated[Path | None, typer.Option(metavar="PEM", help="Check timestamps by these certificates.")] = None,
    store: StoreOption = None,
    captions: CaptionsOption = None,
    bundle: BundleOption = None,
) -> None:
    """Check that nothing in the store has been changed or taken out, and reproduce cases."""
    from artunmasked.evidence.cases import verification

    with open_store(store) as cases:
        audit = verification.verify(cases.ledger, roots=roots, earlier_head=head and head.strip().lower())
        for fault in audit.faults:
            terminal.emit(terminal.printable(fault))
        state = terminal.counted(len(audit.faults), "fault") if audit.faults else "intact"
        terminal.emit(terminal.printable(f"The chain of {audit.entries:,}: {state}. Its head is {audit.head}"))
        if audit.vouched:
            terminal.emit(f"An authority saw entry {audit.vouched[0]} at {audit.vouched[1].isoformat()}")
        if audit.unchecked_timestamps:
            terminal.note(f"Did not check {terminal.counted(audit.unchecked_timestamps, 'timestamp')}: give --roots.")
        if audit.faults or (ids and not _reproduced(cases, ids, bundle, captions)):
            raise typer.Exit(SOME_FAILED)


def _reproduced(cases: "CaseStore", ids: list[str], bundle: Path | None, captions: str | None) -> bool:
    from artunmasked.default_bundle import find_bundle
    from artunmasked.evidence.cases.reproduction import reproduce
    from artunmasked.runtime.engines import load_networks
    from artunmasked.runtime.tuning import choose_engines

    records = list(map(cases.get, ids))
    models, captioner, all_same = find_bundle(bundle), load_captioner(captions), True
    networks = load_networks(models, choose_engines(models, "auto"))
    for record in records:
        differences = reproduce(cases.files(record.id), models, networks, captioner)
        outcome = f"not reproduced: {'; '.join(differences)}" if differences else "reproduced"
        terminal.emit(terminal.printable(f"{record.id}: {outcome}"))
        all_same &= not differences
    return all_same


def open_store(location: str | None, authority: str | None = None, *, create: bool = False) -> "CaseStore":
    from artunmasked.evidence.cases.store import DEFAULT_STORE, CaseStore
    from artunmasked.evidence.cases.timestamps import check_address

    if authority:
        check_address(authority)
    return CaseStore(location or DEFAULT_STORE, create=create)


def _cases(
    store: str | None, server: str | None, authority: str | None = None, *, create: bool = False
) -> "CaseStore | RemoteCases":
    if store is not None or server is None:
        return open_store(store, authority, create=create)
    if authority:
        raise UsageError("a server stamps its own cases: give --timestamp to `artunmasked serve`")
    return RemoteCases(server)


def _report(recorded: Recorded, what: str) -> None:
    terminal.note(f"{what}. Entry {recorded.number} has the hash {recorded.hash}")
    if recorded.unstamped:
        terminal.note(f"It is recorded, but {recorded.unstamped}. The next timestamp will cover it.")
        raise typer.Exit(SOME_FAILED)


def _summary(record: CaseRecord) -> str:
    origin, comparison = record.findings.origin, record.findings.comparison
    if comparison is None:
        return f"{origin.upload.source}: {origin.ai.label}"
    outcome = f"{comparison.band}, {comparison.disposition}".replace("_", " ")
    return f"{origin.upload.source} and {comparison.reference.source}: {outcome}"
