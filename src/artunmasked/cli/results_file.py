"""Write results to the file that `--out` names."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from artunmasked.cli.errors import UsageError
from artunmasked.cli.results_format import FORMATS, encoded
from artunmasked_client import Result


class ResultsFile:
    """A file that is known to be writable, and that is left as it was until an image has really been screened."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in FORMATS:
            raise UsageError(f"cannot tell the format of {path}: --out takes a name that ends in .jsonl or .csv")
        self.path = path
        self.format = FORMATS[path.suffix.lower()]
        self._file: IO[bytes] | None = None
        with self.explained():
            if not path.exists():
                tempfile.TemporaryFile(dir=path.parent).close()
            elif path.is_file() or path.is_dir():
                with path.open("r+b") as earlier:
                    if b"\0" in earlier.read(1024):
                        raise UsageError(f"{path} is not a text file, and may be an image: choose another for --out")

    @contextmanager
    def writing(self, *, keep: int = 0, begun: Callable[[], None] = lambda: None) -> Iterator[Callable[[Result], None]]:
        """Give the function that writes a result after the first `keep` bytes. `begun` is told once the rest go."""
        # Bad files can be refused before it turns out that no server is there, so leading errors are held back.
        with tempfile.SpooledTemporaryFile(max_size=2**20) as held:
            held.write(b"" if keep else encoded(self.format.header))

            def write(row: str, *, now: bool) -> None:
                with self.explained():
                    if now and self._file is None:
                        self._file = self._open(keep)
                        begun()
                        held.seek(0)
                        shutil.copyfileobj(held, self._file)
                    target = self._file or held
                    target.write(encoded(row))
                    target.flush()

            try:
                yield lambda result: write(self.format.row(result), now=result.error is None)
                write("", now=True)
            finally:
                with self.explained():
                    if self._file is not None:
                        self._file.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"cannot write the results to {self.path}: {error.strerror}") from error

    def _open(self, keep: int) -> IO[bytes]:
        file = self.path.open("ab")
        if self.path.is_file():  # and not a pipe
            file.truncate(keep)
            os.fsync(file.fileno())  # or after a power cut, another run's rows could pass for this one's
        return file
