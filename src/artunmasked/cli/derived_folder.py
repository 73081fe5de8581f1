"""Fill a folder with images derived from works, and with their labels."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from artunmasked.cli import terminal
from artunmasked.cli.labels_file import writing_labels
from artunmasked.evaluation.derivation import Derivation, Picture, Recipe, picture_in
from artunmasked.evaluation.edits import EditError
from artunmasked.evaluation.labels import Label
from artunmasked.gallery import NewWork
from artunmasked.gallery.schema import canonical
from artunmasked.runtime.rows import usable_cores
from artunmasked_client import ImageError
from artunmasked_client.uploads import as_upload


class DerivedFolder:
    """Says on stdout what it could not make, and counts all that it did."""

    def __init__(self, folder: Path, recipes: Sequence[Recipe], *, each: int, seed: int) -> None:
        self.labels = folder / "labels.csv"
        self.counts: Counter[str] = Counter()
        self._folder, self._recipes, self._each, self._seed = folder, recipes, each, seed
        self._claims: dict[str, tuple[bytes, str]] = {}

    def fill(self, works: Sequence[NewWork]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with writing_labels(self.labels) as write, terminal.progress("Deriving", len(works)) as advance:
            for work in works:
                try:
                    self._derive(work, write)
                except (ImageError, EditError) as error:
                    self._skip(work.id, error)
                advance(1)

    def _derive(self, work: NewWork, write: Callable[[str, Label], None]) -> None:
        name, artist, data = canonical(work.id), canonical(work.artist), as_upload(work.image).read()
        claim = (hashlib.sha256(data).digest(), artist)
        if name in self._claims:  # a gallery keeps the first
            if self._claims[name] != claim:
                raise EditError("an earlier work has this id: name the folder that holds both, or use a manifest")
            return
        self._claims[name] = claim
        make = partial(self._make, picture_in(data))
        wanted = [
            Derivation(name, artist, recipe, 1 + index) for recipe in self._recipes for index in range(self._each)
        ]
        seen = set()
        with ThreadPoolExecutor(usable_cores()) as pool:
            for derivation, made in zip(wanted, pool.map(make, wanted), strict=True):
                group = derivation.recipe.group
                if isinstance(made, EditError):
                    self._skip(f"{name}, {group}", made)
                # There is only one way to mirror a picture, and counting it twice would narrow the intervals.
                elif (mark := (group, hashlib.sha256(made).digest())) not in seen:
                    seen.add(mark)
                    (self._folder / derivation.path).parent.mkdir(exist_ok=True)
                    (self._folder / derivation.path).write_bytes(made)
                    write(derivation.path, derivation.label)
                    self.counts["images"] += 1

    def _make(self, picture: Picture, derivation: Derivation) -> bytes | EditError:
        try:
            return derivation.make(picture, self._seed)
        except EditError as error:
            return error

    def _skip(self, what: str, cause: Exception) -> None:
        terminal.emit(terminal.printable(f"skipped  {what}: {cause}"))
        self.counts["skipped"] += 1
