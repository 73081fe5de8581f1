"""The files that a command was given, as paths, as folders or in a manifest."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from artunmasked.cli import terminal
from artunmasked.cli.errors import UsageError
from artunmasked.cli.manifest import Manifest, Row
from artunmasked.cli.walk import Identity, Walker, identity
from artunmasked.locations import Location, folder_of
from artunmasked_client import ImageError, Upload


@dataclass(frozen=True)
class _Unreachable(Upload):
    """Stands for what could not be looked at, so that it gets an error in its place among the results."""

    cause: str = ""

    def read(self) -> bytes:
        raise ImageError("unreadable", f"cannot open it: {self.cause}")


@dataclass(frozen=True)
class Input:
    """One file. `name` is its path below the folder or the manifest that led to it."""

    path: Path
    name: str
    row: Row | None = None
    error: OSError | None = None

    def upload(self, uploader: str | None = None) -> Upload:
        """Return the file as an upload, called by its id or else its path."""
        source = _as_text((self.row and self.row.id) or str(self.path))
        if self.error is not None:
            return _Unreachable(self.path, source=source, cause=str(self.error.strerror))
        uploader = (self.row and self.row.owner) or uploader
        return Upload(self.path, source=source, uploader=uploader and _as_text(uploader))


class Inputs:
    """A manifest's rows, then the other files at or below some paths. Each iteration reads them afresh."""

    def __init__(self, paths: list[Path] | None, manifest: Manifest | None, *, ours: Iterable[Location | None]) -> None:
        """`ours` are the command's own files and folders, which are not input though they lie among it."""
        if not paths and manifest is None:
            raise UsageError("there is nothing to read: name image files or folders, or give --manifest")
        self._paths = paths or []
        self._manifest = manifest
        self._ours = [path for each in (*ours, manifest.file if manifest else None) if (path := folder_of(each))]
        self._walker = Walker()

    def __iter__(self) -> Iterator[Input]:
        walker = Walker(self._excluded())
        for row in self._manifest or ():
            if self._paths:
                walker.exclude(identity(row.path))
            yield Input(row.path, row.name, row)
        self._walker = walker
        for root in self._paths:
            if os.path.isdir(root):  # noqa: PTH112 - Path.is_dir raises on what it may not look at
                for path, error in self._walker.walk(root):
                    yield Input(path, path.relative_to(root).as_posix(), error=error)
            elif self._manifest is None or not self._walker.excludes(root):
                yield Input(root, root.name)

    def survey(self, *, output: Path | None = None) -> int:
        """Return how many inputs there are. Refuse if none of them exists, or if `output` is one."""
        total, missing, first_missing = 0, 0, None
        written = output and identity(output)
        for item in self:
            total += 1
            if written and identity(item.path) == written:
                raise UsageError(f"{output} is one of the inputs: choose another file for --out")
            if item.error or not os.path.exists(item.path):  # noqa: PTH110 - as above
                missing, first_missing = missing + 1, first_missing or item
        if written and self._manifest and identity(self._manifest.file) == written:
            raise UsageError(f"{output} is the manifest: choose another file for --out")
        if total == 0:
            places = [*self._paths, *([self._manifest.file] if self._manifest else [])]
            raise UsageError(f"found no files in {', '.join(map(str, places))}. {self._passed_over()}".rstrip(". "))
        if first_missing and missing == total:
            raise UsageError(_nothing_there(first_missing, total))
        return total

    def require_any(self) -> None:
        """Refuse as `survey` does, but read only as far as the first input that exists."""
        if not any(os.path.exists(item.path) for item in self):  # noqa: PTH110 - as above
            self.survey()

    def summarise(self, counts: Counter[str]) -> None:
        """Tell the user what became of the inputs."""
        terminal.note(f"{terminal.tally(counts)} {self._passed_over()}".rstrip())

    def _passed_over(self) -> str:
        number = self._walker.passed_over
        return f"Passed over {terminal.counted(number, 'stray file')}." if number else ""

    def _excluded(self) -> set[Identity | None]:
        excluded = set(map(identity, self._ours))
        for stream in (sys.stdout, sys.stderr):  # the shell may have sent them to a file in the folder
            with suppress(OSError):
                excluded.add(identity(stream.fileno()))
        return excluded


def _nothing_there(first: Input, total: int) -> str:
    cause = first.error.strerror if first.error else "no such file or folder"
    others = f" (nor any of the {total - 1:,} other inputs)" if total > 1 else ""
    advice = ". A manifest's paths start from its own folder" if first.row else ""
    return f"cannot open {first.path}{others}: {cause}{advice}"


def _as_text(name: str) -> str:
    """Spell out a name's undecodable bytes, which neither JSON nor gRPC can carry."""
    return name.encode("utf-8", "backslashreplace").decode()
