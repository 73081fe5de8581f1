"""`artunmasked backfill`."""

import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from artunmasked.backfill import storage
from artunmasked.backfill.plan import Output
from artunmasked.cli import terminal
from artunmasked.cli.backend import Backend
from artunmasked.cli.checkpoint import job_name
from artunmasked.cli.errors import SOME_FAILED, UsageError
from artunmasked.cli.options import (
    BundleOption,
    DeviceOption,
    EngineOption,
    GalleryOption,
    LicensedOption,
    PolicyOption,
    RetryOption,
    ServerOption,
    UploaderOption,
    YieldOption,
)
from artunmasked.cli.stored_inputs import StoredInputs
from artunmasked.locations import folder_of
from artunmasked_client.uploads import check_artists

_READERS = 8


def backfill(
    out: Annotated[str, typer.Option(metavar="DIR", help="A folder or an s3:// prefix, for the Parquet files.")],
    places: Annotated[
        list[str] | None, typer.Argument(metavar="PATH", help="Files, folders, or s3:// objects and prefixes.")
    ] = None,
    manifest: Annotated[
        str | None, typer.Option(metavar="CSV", help="A list of files with their ids and uploaders, here or in S3.")
    ] = None,
    gallery: GalleryOption = None,
    server: ServerOption = None,
    uploader: UploaderOption = None,
    licensed: LicensedOption = None,
    retry_failed: RetryOption = False,
    give_way: YieldOption = True,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A running Ray cluster, or `auto`. By default, a local one.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, metavar="N", help="By default, one for each machine.")] = None,
    part_rows: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="Rows in each Parquet file.")] = 1000,
    bundle: BundleOption = None,
    policy: PolicyOption = None,
    device: DeviceOption = "cpu",
    engine: EngineOption = "auto",
) -> None:
    """Screen stored images on Ray, into Parquet. The same command carries on a run that was stopped."""
    backend = Backend(
        gallery=gallery, server=server, bundle=bundle, policy=policy, device=device, engine=engine, background=give_way
    )
    check_artists(licensed or (), "--licensed")
    from artunmasked.backfill import cluster, parts

    output = Output(storage.absolute(out))
    with tempfile.TemporaryDirectory() as scratch:
        ours = [gallery, out, bundle, policy]
        inputs = StoredInputs(places or [], manifest, uploader=uploader, ours=ours, scratch=Path(scratch))
        count, rows = output.plan(job_name(inputs.name(), backend.judges(), licensed), inputs, part_rows)
    if not rows:
        raise UsageError(f"{manifest} lists no files")

    verdicts: Counter[str] = Counter()
    waiting, finished = dict.fromkeys(range(count), False), sorted(output.finished())
    with ThreadPoolExecutor(_READERS) as readers:
        for number, found in zip(finished, readers.map(lambda n: parts.verdicts_in(output, n), finished), strict=True):
            if retry_failed and found["error"]:
                waiting[number] = True
            else:
                waiting.pop(number, None)
                verdicts += found
    if finished:
        terminal.note(f"{len(finished):,} of {terminal.counted(count, 'part')} in {out} were finished before.")
    if waiting:
        job = parts.Job(output, _for_workers(backend).open, tuple(licensed or ()))
        with cluster.connected(ray), terminal.progress("Screening", rows) as advance:
            advance(verdicts.total())
            for found in cluster.run(job, waiting, workers=workers, computes=server is None, gpu=device == "cuda"):
                verdicts += found
                advance(found.total())
    terminal.note(terminal.tally(verdicts))
    if verdicts["error"]:
        raise typer.Exit(SOME_FAILED)


def _for_workers(backend: Backend) -> Backend:
    """Build the bundle once, and name each file as a process in another folder can find it."""
    if backend.server is not None:
        return backend
    from artunmasked.default_bundle import find_bundle

    backend.check_gallery()
    folder, policy = folder_of(backend.gallery), backend.policy
    return replace(
        backend,
        gallery=str(folder.absolute()) if folder else backend.gallery,
        bundle=find_bundle(backend.bundle).folder.absolute(),
        policy=policy.absolute() if policy and policy.exists() else policy,
    )
