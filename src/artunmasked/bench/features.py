"""Every feature through every interface, on a few files and on ten times as many."""

import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from artunmasked.bench import interfaces
from artunmasked.bench.interfaces import Interface
from artunmasked.bench.report import Plot, Row, Table
from artunmasked.bench.stand import Stand
from artunmasked.bench.timing import median_seconds, timed

_OF_A_SET = "screen", "attribute", "index"  # the last changes a server's gallery


def median_on_new_files(stand: Stand, call: Callable[[list[Path]], object], files: list[Path], repeats: int) -> float:
    """Time a call on fresh copies of some files, since indexing passes over those that it has."""
    return statistics.median(timed(partial(call, stand.gathered(files)))[0] for _ in range(repeats))


def rows_of(stand: Stand, name: str, interface: Interface, *, warm: bool = True) -> Iterator[Row]:
    few, repeats = stand.effort.few, stand.effort.repeats
    pair = [stand.copies[0], stand.pictures.works[0]]
    given = {"start-up": stand.stream(1), "compare": pair, "report": pair} | dict.fromkeys(_OF_A_SET, stand.stream(few))
    for feature, files in given.items():
        if call := interface.get(feature):
            if warm and feature != "start-up":
                call(stand.gathered(files[:2]))
            seconds = median_on_new_files(stand, call, files, repeats)
            row: Row = {"feature": feature, "interface": name, "files": len(files), "seconds": seconds}
            if feature in _OF_A_SET:
                tenfold = median_on_new_files(stand, call, stand.stream(10 * few), 1)
                row |= {"tenfold_seconds": tenfold, "growth": tenfold / seconds, "files_a_second": 10 * few / tenfold}
            yield row


def measure(stand: Stand, *, served: bool) -> Iterator[Table]:
    rows = list(rows_of(stand, "Python", interfaces.python(stand)))
    rows += rows_of(stand, "command line", interfaces.command_line(stand), warm=False)
    alone = median_seconds(partial(interfaces.load_models_alone, stand), stand.effort.repeats)
    rows.append({"feature": "start-up", "interface": "runtime and models alone", "files": 0, "seconds": alone})
    notes = [
        "Start-up is the time to a first verdict: from a new process, a new Screener, or a new connection. "
        "Every figure for the command line includes starting, and in it `index` and `attribute` choose their engine.",
        "Growth is the time for ten times the files over the time for the first set. Above 10 is worse than linear.",
    ]
    if served:
        from artunmasked.serving.server import Server

        for name, connect in (("async client", interfaces.async_client), ("client", interfaces.client)):
            with ExitStack() as stack:
                rows += rows_of(stand, name, connect(stand, stack))
        with ExitStack() as stack:
            another = Server(stand.bundle, stand.gallery, engine=stand.engine, device=stand.device)
            seconds, _ = timed(lambda: stack.enter_context(another))
        rows.append({"feature": "start-up", "interface": "server", "files": 1, "seconds": seconds})
        notes.append("The client indexes over HTTP. The async client has no such call.")
    else:
        notes.append("The clients were not run: they need the `server` extra.")
    features = [row["feature"] for row in rows]
    rows.sort(key=lambda row: features.index(row["feature"]))
    plot = Plot("feature", ("seconds",), by=("interface",))
    yield Table(name="features", title="Features, by interface", rows=rows, notes=notes, plot=plot)
