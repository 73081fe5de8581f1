"""The same features through each interface. Every call returns once its whole answer is in."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from artunmasked.bench.stand import Stand, answered
from artunmasked.bench.timing import BenchError
from artunmasked.screener import Screener
from artunmasked_client import AsyncClient, Client, RemoteGallery

# By feature. `compare` and `report` take an upload and a reference, `start-up` one upload, and the rest a folder's.
Interface = Mapping[str, Callable[[list[Path]], object]]

_ARTIST = "artunmasked bench"
_ENROLLING_AT_ONCE = 4


def command_line(stand: Stand) -> Interface:
    def run(*arguments: object) -> None:
        command = [sys.executable, "-m", "artunmasked", *map(str, arguments), "--device", stand.device]
        environment = os.environ | {"ARTUNMASKED_BUNDLE": str(stand.bundle.folder)}
        ended = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
        if ended.returncode:
            raise BenchError(f"`artunmasked {arguments[0]}` failed: {ended.stderr.strip()}")

    gallery, engine = ("--gallery", stand.gallery), ("--engine", stand.engine)
    return {
        "start-up": lambda files: run("screen", *files, *gallery, *engine),
        "screen": lambda files: run("screen", files[0].parent, *gallery, *engine),
        "index": lambda files: run("index", stand.new_folder() / "gallery", files[0].parent),
        "attribute": lambda files: run("attribute", files[0].parent, *gallery),
        "compare": lambda pair: run("compare", *pair, *gallery, *engine),
        "report": lambda pair: run("compare", *pair, *gallery, *engine, "--report", stand.new_folder() / "a.html"),
    }


def load_models_alone(stand: Stand) -> None:
    """Do in a new process what no command can do without: import the runtimes, and load the networks."""
    program = (
        "import pathlib, sys; from artunmasked.bundle import Bundle; from artunmasked.runtime import engines; "
        f"engines.load_networks(Bundle.open(pathlib.Path(sys.argv[1])), {dict(stand.screener.engines)!r})"
    )
    subprocess.run([sys.executable, "-c", program, stand.bundle.folder], check=True)


def python(stand: Stand) -> Interface:
    return {
        **_blocking(stand.screener, lambda: stand.open(stand.gallery)),
        "index": lambda files: stand.index(files, stand.new_folder() / "gallery"),
    }


def client(stand: Stand, stack: ExitStack) -> Interface:
    """What it enrols stays in the gallery until `stack` is closed."""
    address = stand.server.address
    gallery, enrolled = stack.enter_context(RemoteGallery(address, token=stand.token)), list[str]()
    stack.callback(gallery.remove, enrolled)

    def enrol(file: Path) -> None:
        enrolled.append(gallery.enrol(file.name, _ARTIST, file, conflicts=False).work.id)

    def index(files: list[Path]) -> None:
        with ThreadPoolExecutor(_ENROLLING_AT_ONCE) as pool:
            list(pool.map(enrol, files))

    return {**_blocking(stack.enter_context(Client(address)), lambda: Client(address)), "index": index}


def async_client(stand: Stand, stack: ExitStack) -> Interface:
    shared = AsyncClient(stand.server.address)
    stack.callback(lambda: asyncio.run(shared.close()))

    async def start(files: list[Path]) -> None:
        async with AsyncClient(stand.server.address) as new:
            await new.screen(files[0])

    async def screen(files: list[Path]) -> None:
        answered([result async for result in shared.screen_many(files)])

    def waited(call: Callable[[list[Path]], Awaitable[object]]) -> Callable[[list[Path]], object]:
        return lambda files: asyncio.run(call(files))  # type: ignore[arg-type]

    return {
        "start-up": waited(start),
        "screen": waited(screen),
        "attribute": waited(shared.attribute),
        "compare": waited(lambda pair: shared.compare(pair[0], pair[1])),
        "report": waited(lambda pair: shared.dossier(pair[0], pair[1])),
    }


def _blocking(shared: Screener | Client, open_new: Callable[[], Screener | Client]) -> Interface:
    def start(files: list[Path]) -> None:
        with open_new() as new:
            new.screen(files[0])

    return {
        "start-up": start,
        "screen": lambda files: answered(shared.screen_many(files)),
        "attribute": shared.attribute,
        "compare": lambda pair: shared.compare(pair[0], pair[1]),
        "report": lambda pair: shared.dossier(pair[0], pair[1]),
    }
