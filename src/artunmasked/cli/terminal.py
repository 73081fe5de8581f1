"""Write to the terminal: results to stdout, all else to stderr, and names always as plain text."""

import errno
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec
import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from artunmasked.cli.errors import UsageError

# Controls, line separators, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would act on."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def coloured(text: str, colour: str | None) -> str:
    return text if colour is None or os.environ.get("NO_COLOR") else typer.style(text, fg=colour)


def json_line(value: object) -> str:
    """Return a value as one line of ASCII, which no locale, terminal or line splitter can misread."""
    return json.dumps(msgspec.to_builtins(value))


def emit(line: str) -> None:
    """Write a line of results at once. Names in it have been through `printable` or `json_line`."""
    try:
        typer.echo(line, file=sys.stdout)
    except OSError as error:
        # Or Python would try the same bytes again on its way out, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno in (errno.EPIPE, errno.EINVAL):  # the second is a closed pipe on Windows
            raise BrokenPipeError(errno.EPIPE, error.strerror) from error
        raise UsageError(f"cannot write the results to standard output: {error.strerror}") from error


def note(message: str) -> None:
    """Tell the user something that is not a result."""
    typer.echo(printable(message), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(counts: Counter[str]) -> str:
    """Say what became of some files."""
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in counts.most_common())
    return f"{counted(counts.total(), 'file')}: {kinds}."


@contextmanager
def progress(doing: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar if stderr is a terminal, and give the function that advances it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with Progress(
        TextColumn(doing),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        # Results scroll above the bar when they share its terminal. A pipe gets them untouched.
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda steps: bar.advance(task, steps)
