"""Write a page to the file that `--report` names."""

import secrets
import tempfile
from pathlib import Path

from artunmasked.cli import terminal
from artunmasked.cli.errors import UsageError


class PageFile:
    """A file that is known to be writable, and that is replaced whole or not at all."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
            raise UsageError(f"cannot write a page to {path}: --report takes a file name that ends in .html")
        self._path, self._target = path, path.resolve()
        try:
            tempfile.TemporaryFile(dir=self._target.parent).close()
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from error

    def write(self, page: str) -> None:
        staging = self._target.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
            staging.write_bytes(page.encode(errors="backslashreplace"))
            staging.replace(self._target)
        except OSError as error:
            raise UsageError(f"cannot write {self._path}: {error.strerror}") from error
        finally:
            staging.unlink(missing_ok=True)
        terminal.note(f"Wrote {self._path}")
