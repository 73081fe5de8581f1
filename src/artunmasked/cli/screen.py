"""`artunmasked screen`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.errors import SOME_FAILED, UsageError
from artunmasked.cli.inputs import Inputs
from artunmasked.cli.manifest import Manifest
from artunmasked.cli.options import BundleOption, JsonOption, PathsArgument
from artunmasked.cli.results_file import ResultsFile
from artunmasked.cli.results_table import ResultsTable
from artunmasked_client import Result, Upload

ScreenMany = Callable[[Iterable[Upload]], Iterator[Result]]


def screen(
    paths: PathsArgument = None,
    gallery: Annotated[
        Path | None, typer.Option("--gallery", metavar="GALLERY", help="Also match against this gallery's works.")
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Screen on a server, with its gallery and models.")
    ] = None,
    as_json: JsonOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write to a .jsonl or .csv file, in place of the table.")
    ] = None,
    uploader: Annotated[
        str | None, typer.Option(metavar="ARTIST", help="Who uploaded the files. Their own works set no verdict.")
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="CSV", help="A list of files, with the columns path, uploader and id.")
    ] = None,
    bundle: BundleOption = None,
) -> None:
    """Say of each image whether it was generated, and whether it copies or imitates a work in a gallery."""
    if gallery is not None and server is not None:
        raise UsageError("give --gallery or --server, not both: a server uses the gallery that it was started with")
    inputs = Inputs(paths, Manifest(manifest, "uploader") if manifest else None, ours=[gallery, out, bundle])
    total = inputs.survey(output=out)
    results_file = ResultsFile(out) if out else None

    verdicts: Counter[str] = Counter()
    with ExitStack() as stack:
        screen_many = _in_process(stack, gallery, bundle) if server is None else _remote(stack, server)
        writers = [stack.enter_context(results_file.writing())] if results_file else []
        if as_json:
            writers.append(lambda result: terminal.emit(terminal.json_line(result)))
        writers = writers or [ResultsTable().write]
        advance = stack.enter_context(terminal.progress("Screening", total))
        for result in screen_many(item.upload(uploader) for item in inputs):
            for write in writers:
                write(result)
            verdicts[result.verdict] += 1
            advance(1)

    inputs.summarise(verdicts)
    if verdicts["error"]:
        raise typer.Exit(SOME_FAILED)


def _remote(stack: ExitStack, address: str) -> ScreenMany:
    from artunmasked_client import Client

    return stack.enter_context(Client(address)).screen_many


def _in_process(stack: ExitStack, gallery: Path | None, bundle: Path | None) -> ScreenMany:
    from artunmasked.gallery import Gallery

    if gallery is not None:
        with Gallery.open(gallery) as opened:  # now, since the bundle may take minutes to build
            if opened.count() == 0:
                terminal.note(f"The gallery {gallery} is empty, so nothing will match.")

    from artunmasked import Screener
    from artunmasked.default_bundle import find_bundle

    return stack.enter_context(Screener(gallery, find_bundle(bundle))).screen_many
