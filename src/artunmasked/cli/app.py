"""The `artunmasked` command: its subcommands, and what becomes of their errors."""

import importlib.metadata
import io
import sys
import traceback
from typing import Annotated

import typer

from artunmasked.cli import (
    attribute,
    backfill,
    bench,
    calibrate,
    case,
    compare,
    demo,
    derive,
    evaluate,
    export,
    gallery,
    index,
    screen,
    serve,
    terminal,
    train,
)
from artunmasked.cli.errors import COULD_NOT_RUN, explain
from artunmasked.cli.gallery_place import PlaceCommand
from artunmasked.cli.lists import ListsCommand

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command(cls=PlaceCommand)(index.index)
app.command()(screen.screen)
app.command()(backfill.backfill)
app.command()(attribute.attribute)
app.command()(compare.compare)
app.command()(compare.origin)
app.command()(serve.serve)
app.command(cls=ListsCommand)(calibrate.calibrate)
app.command()(evaluate.evaluate)
app.command()(derive.derive)
app.command()(bench.bench)
app.command(cls=ListsCommand)(train.train)
app.command()(export.export)
app.command()(demo.demo)
app.add_typer(case.app, name="case")
app.add_typer(gallery.app, name="gallery")


def _print_version(wanted: bool) -> None:
    if wanted:
        terminal.emit(f"artunmasked {importlib.metadata.version('artunmasked')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Screen art uploads for AI generation, and for copies and imitations of the works in a gallery."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every locale can spell every name
    try:
        app(arguments, prog_name="artunmasked")
    except Exception as error:
        message = explain(error)
        for line in (traceback.format_exc() if message is None else f"Error: {message}").splitlines():
            terminal.note(line)
        sys.exit(COULD_NOT_RUN)
