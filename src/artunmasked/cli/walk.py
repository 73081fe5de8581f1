"""Find the files below a folder."""

import fnmatch
import os
import re
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from artunmasked.cli.errors import UsageError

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

    def __init__(self, excluded: Collection[Identity | None] = ()) -> None:
        self.passed_over = 0
        self._excluded = set(excluded) - {None}

    def excludes(self, path: Path) -> bool:
        return identity(path) in self._excluded

    def walk(self, root: Path) -> Iterator[tuple[Path, OSError | None]]:
        """Yield each file, and with its error each entry that cannot be looked at."""
        # A link to any folder that holds this one is a loop.
        stack = [(root, frozenset(map(identity, root.resolve().parents)))]
        while stack:
            path, above = stack.pop()
            try:
                status = path.stat()
                here = _identity(status)
                if here in self._excluded:
                    continue
                if stat.S_ISREG(status.st_mode):
                    yield path, None
                elif stat.S_ISDIR(status.st_mode) and (here is None or here not in above):
                    inside = above | {here}
                    stack += [(path / name, inside) for name in sorted(self._names(path), reverse=True)]
                else:
                    self.passed_over += 1  # a loop, or a pipe or device, on which reading would hang
            except OSError as error:
                yield path, error

    def _names(self, folder: Path) -> Iterator[str]:
        for path in folder.iterdir():
            if _STRAY.match(path.name):
                self.passed_over += 1
            else:
                yield path.name


def require_new_folder(path: Path, option: str) -> None:
    """Refuse to write where there are files already."""
    if path.exists() and next(Walker().walk(path), None):
        cause = "holds other files" if path.is_dir() else "is a file"
        raise UsageError(f"{path} {cause}: name a new folder for {option}")
