"""Find the files below a folder."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from artunmasked.cli.errors import UsageError
from artunmasked.cli.spill import SpilledSet

Identity = tuple[int, int]

# By name, and not every name with a leading dot: an upload must not escape screening by being called .a.jpg.
_STRAYS = (
    *(".DS_Store", "._*", "__MACOSX", ".AppleDouble", ".localized", "Icon\r", ".Spotlight-V100", ".fseventsd"),
    *(".TemporaryItems", ".Trashes", ".Trash", ".Trash-*", ".directory", ".thumbnails", "lost+found", "@eaDir"),
    *("Thumbs.db", "ehthumbs.db", "desktop.ini", "$RECYCLE.BIN", "System Volume Information", "*:Zone.Identifier"),
    *(".git", ".gitignore", ".gitattributes", ".gitkeep", ".keep", ".hg", ".svn", ".ipynb_checkpoints"),
    *(".~lock.*#", "~$*.xls?", "~$*.doc?", ".picasa.ini", ".BridgeSort", ".dropbox", ".nomedia"),
)
_STRAY = re.compile("|".join(map(fnmatch.translate, _STRAYS)), re.IGNORECASE)


def is_stray(name: str) -> bool:
    return _STRAY.match(name) is not None


def identity(file: Path | int) -> Identity | None:
    """Return what tells a file or folder from all others whatever it is called, or None if it is not there."""
    try:
        return _identity(os.stat(file))  # noqa: PTH116 - may be a descriptor
    except OSError:
        return None


def _identity(status: os.stat_result) -> Identity | None:
    # Some network drives give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else None


class Walker:
    """Walks folders in the order of their names, following links, and counts what it passes over."""

    def __init__(self, excluded: Iterable[Identity | None] = ()) -> None:
        self.passed_over = 0
        self._excluded = SpilledSet()
        self.exclude(*excluded)

    def exclude(self, *files: Identity | None) -> None:
        self._excluded.update(str(file) for file in files if file)

    def excludes(self, path: Path) -> bool:
        return str(identity(path)) in self._excluded

    def walk(self, root: Path) -> Iterator[tuple[Path, OSError | None]]:
        """Yield each file, and with its error each entry that cannot be looked at."""
        # A link to any folder that holds this one is a loop.
        stack: list[tuple[Iterator[Path], frozenset[Identity | None]]]
        stack = [(iter([root]), frozenset(map(identity, root.resolve().parents)))]
        while stack:
            entries, above = stack[-1]
            if (path := next(entries, None)) is None:
                stack.pop()
                continue
            try:
                status = path.stat()
                here = _identity(status)
                if str(here) in self._excluded:
                    continue
                if stat.S_ISREG(status.st_mode):
                    yield path, None
                elif stat.S_ISDIR(status.st_mode) and (here is None or here not in above):
                    stack.append((map(path.joinpath, SpilledSet(self._names(path))), above | {here}))
                else:
                    self.passed_over += 1  # a loop, or a pipe or device, on which reading would hang
            except OSError as error:
                yield path, error

    def _names(self, folder: Path) -> Iterator[str]:
        with os.scandir(folder) as entries:
            for entry in entries:
                if is_stray(entry.name):
                    self.passed_over += 1
                else:
                    yield entry.name


def require_new_folder(path: Path, option: str) -> None:
    """Refuse to write where there are files already."""
    if path.exists() and next(Walker().walk(path), None):
        cause = "holds other files" if path.is_dir() else "is a file"
        raise UsageError(f"{path} {cause}: name a new folder for {option}")
