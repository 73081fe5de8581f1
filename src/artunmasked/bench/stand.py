"""What the sections share: the models, the images, a gallery of them and a server. Each is made on first use."""

import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

from artunmasked.bench.effort import Effort
from artunmasked.bench.pictures import Pictures, picture_of
from artunmasked.bench.timing import BenchError
from artunmasked.bundle import Bundle
from artunmasked.devices import Device
from artunmasked.evaluation.edits import edited
from artunmasked.gallery import Gallery, NewWork, index_works
from artunmasked.locations import Location
from artunmasked.matching.encoder import WorkEncoder
from artunmasked.screener import Screener, load_encoder
from artunmasked_client import Result

if TYPE_CHECKING:
    from artunmasked.serving.server import Server

ONE_COPY_IN = 20


def index(encoder: WorkEncoder, works: Iterable[Path], path: Location) -> list[str]:
    """Add works to a gallery, each with its path for an id and its folder for an artist. Return why any failed."""
    with Gallery.open(path, fingerprint=encoder.fingerprint, create=True) as gallery:
        outcomes = index_works(gallery, encoder, (NewWork(str(work), work.parent.name, work) for work in works))
        return [f"{outcome.id}: {outcome.error.message}" for outcome in outcomes if outcome.error]


def answered(results: Iterable[Result]) -> list[Result]:
    """Refuse to time failures, which are quicker than answers."""
    found = list(results)
    if failed := next((result for result in found if result.error), None):
        raise BenchError(f"{failed.source} failed: {failed.error and failed.error.message}")
    return found


@dataclass(kw_only=True)
class Stand:
    """`calibrate` is given a new gallery, for a bundle that needs that. `stack` ends what is started."""

    bundle: Bundle
    effort: Effort
    pictures: Pictures
    scratch: Path
    stack: ExitStack
    device: Device = "cpu"
    engine: str = "auto"
    calibrate: Callable[[Path, WorkEncoder], None] = lambda *_: None
    token: str = field(default_factory=lambda: secrets.token_hex(16), repr=False)

    @cached_property
    def encoder(self) -> WorkEncoder:
        return load_encoder(self.bundle, engine=self.engine, device=self.device)

    @cached_property
    def gallery(self) -> Path:
        """The works, indexed. A section that changes it puts it back as it was."""
        path = self.new_folder() / "gallery"
        self.index(self.pictures.works, path)
        self.calibrate(path, self.encoder)
        return path

    @cached_property
    def screener(self) -> Screener:
        return self.stack.enter_context(self.open(self.gallery))

    @cached_property
    def server(self) -> "Server":
        from artunmasked.serving.server import Server
        from artunmasked.serving.tokens import Tokens

        tokens = Tokens(write=self.token)
        server = Server(self.bundle, self.gallery, engine=self.engine, device=self.device, tokens=tokens)
        return self.stack.enter_context(server)

    @cached_property
    def copies(self) -> list[Path]:
        """Resized and recompressed copies of the first works, in their order."""
        folder = self.new_folder()
        for seed, work in enumerate(works := self.pictures.works[: max(self.effort.few, self.effort.uploads // 10)]):
            (folder / f"{seed}.jpg").write_bytes(edited(picture_of(work), "recompress", seed))
        return [folder / f"{seed}.jpg" for seed in range(len(works))]

    def stream(self, count: int) -> list[Path]:
        """Return uploads of which one in twenty is a copy, repeating files if there are too few."""
        copies, others = cycle(self.copies), cycle(self.pictures.others)
        return [next(others if (number + ONE_COPY_IN // 2) % ONE_COPY_IN else copies) for number in range(count)]

    def gathered(self, files: Iterable[Path]) -> list[Path]:
        """Return the files under new names in one new folder, so that no gallery has seen their ids."""
        folder = self.new_folder()
        return [Path(shutil.copy(file, folder / f"{folder.name}-{number}")) for number, file in enumerate(files)]

    def index(self, works: Iterable[Path], gallery: Path) -> None:
        if failures := index(self.encoder, works, gallery):
            raise BenchError(f"cannot index {failures[0]}")

    def open(self, gallery: Path, engine: str | None = None) -> Screener:
        """Return a new screener. Naming an engine puts it on the CPU."""
        return Screener(gallery, self.bundle, engine=engine or self.engine, device="cpu" if engine else self.device)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))
