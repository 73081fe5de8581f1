"""Carry on a run of `screen --out` where it stopped.

The results file itself says what has been screened, so there is no count to fall out of step with it. A folder beside
it, which a finished run removes, says which job is under way, keeps a second run out, and holds retried rows until
they replace the failed ones.
"""

import hashlib
import os
import shutil
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from artunmasked.cli import terminal
from artunmasked.cli.errors import UsageError
from artunmasked.cli.results_file import ResultsFile
from artunmasked.cli.results_format import encoded
from artunmasked_client import Result, Upload

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS job (name TEXT);
CREATE TABLE IF NOT EXISTS retried (number INTEGER PRIMARY KEY, row BLOB);
CREATE TEMP TABLE unclaimed (source BLOB, number INTEGER, verdict TEXT, PRIMARY KEY (source, number)) WITHOUT ROWID;
COMMIT;
"""


def job_name(*settings: object) -> str:
    """Name a job by what decides its rows."""
    return hashlib.sha256(ascii(settings).encode()).hexdigest()


def folder_beside(out: Path) -> Path:
    """Return where the checkpoint of a results file is."""
    is_pipe = out.exists() and not out.is_file()
    return Path(f"{out if is_pipe else out.resolve()}.unfinished")


class Checkpoint:
    """Sorts uploads into those that have a row and those that need one, and puts each new row in its place.

    An unfinished run of the same `job` is carried on unasked. `resume` keeps the rows of any other run too, and
    `retry` does so but for those that failed.
    """

    def __init__(self, file: ResultsFile, job: str, *, resume: bool = False, retry: bool = False) -> None:
        self.rows = 0  # that were there before
        self._file, self._job, self._asked, self._retry = file, job, resume or retry, retry
        self._folder = folder_beside(file.path)
        self._places: deque[int | None] = deque()  # for each upload under way, the row that it replaces

    def __enter__(self) -> "Checkpoint":
        with ExitStack() as stack:
            self._store = stack.enter_context(self._locked())
            with self._file.explained():
                keep = self._take_stock()
            self._append = stack.enter_context(self._file.writing(keep=keep, begun=self._begin))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.__exit__(*error)  # type: ignore[arg-type]

    def require_overlap(self, uploads: Iterable[Upload]) -> None:
        """Refuse to add to rows that are all about other files: most likely, about these under other names."""
        if self.rows and not self._same_job and not any(map(self._row_of, uploads)):
            raise UsageError(
                f"no row of {self._file.path} names one of these files: "
                "give the paths as they were spelled then, or choose another file for --out"
            )

    def remaining(self, uploads: Iterable[Upload], kept: Callable[[str], None]) -> Iterator[Upload]:
        """Yield the uploads to screen, and tell `kept` the verdict of each of the others."""
        for upload in uploads:
            number = None
            if self.rows and (row := self._row_of(upload)):
                source, number, verdict = row
                self._store.execute("DELETE FROM unclaimed WHERE source = ? AND number = ?", (source, number))
                if not (self._retry and verdict == "error"):
                    kept(verdict)
                    continue
            self._places.append(number)
            yield upload

    def write(self, result: Result) -> None:
        """Store the result of the next upload that `remaining` yielded."""
        if (number := self._places.popleft()) is None:
            self._append(result)
        else:
            self._store.execute("INSERT INTO retried VALUES (?, ?)", (number, encoded(self._file.format.row(result))))
            self._begin()

    @contextmanager
    def _locked(self) -> Iterator[sqlite3.Connection]:
        """Hold the store, which the system lets go of however this process ends."""
        with self._file.explained():
            self._folder.mkdir(exist_ok=True)
        needed = True
        try:
            with closing(sqlite3.connect(self._folder / "checkpoint.sqlite", timeout=0)) as store:
                store.executescript(_SCHEMA)
                try:
                    yield store
                    with self._file.explained():
                        self._merge()
                    store.execute("DELETE FROM job")
                    store.commit()
                finally:
                    needed = store.execute("SELECT 1 FROM job").fetchone() is not None
        except sqlite3.Error as error:
            if "locked" in str(error):
                raise UsageError(f"another run is writing to {self._file.path}: wait for it, or stop it") from error
            raise UsageError(f"cannot keep a checkpoint in {self._folder}: {error}") from error
        finally:
            if not needed:
                shutil.rmtree(self._folder, ignore_errors=True)

    def _take_stock(self) -> int:
        """Index the rows that are to stay, and return how many bytes they take."""
        path = self._file.path
        (unfinished,) = self._store.execute("SELECT max(name) FROM job").fetchone()
        self._same_job = unfinished == self._job
        if self._retry and not path.is_file():
            raise UsageError(f"there is no {path} to retry the failed rows of: check --out")
        if not (path.is_file() and path.stat().st_size and (unfinished or self._asked)):
            self._store.executescript("DELETE FROM job; DELETE FROM retried;")
            return 0
        if not (self._same_job or self._asked):
            raise UsageError(
                f"{path} holds an unfinished run with other inputs or options: "
                "add --resume to keep its rows, or delete it to start again"
            )
        self._merge()
        size = 0
        for number, record in self._records():
            size += len(record)
            if number == 0 or not record.strip():
                continue
            try:
                source, verdict = self._file.format.read(record)
            except ValueError as error:
                raise self._foreign(f"row {number:,} is not a result") from error
            self._store.execute("INSERT INTO unclaimed VALUES (?, ?, ?)", (encoded(source), number, verdict))
            self.rows += 1
        if size == 0 and not unfinished:
            raise self._foreign("it holds no results")
        terminal.note(f"Carrying on from the {terminal.counted(self.rows, 'row')} in {path}.")
        return size

    def _records(self) -> Iterator[tuple[int, bytes]]:
        """Yield each whole record. A header has the number 0."""
        form = self._file.format
        with self._file.path.open("rb") as lines:
            for number, record in enumerate(form.records(lines), start=0 if form.header else 1):
                if number == 0 and record.rstrip() != encoded(form.header).rstrip():
                    raise self._foreign("it does not begin with the header that `screen` writes")
                yield number, record

    def _row_of(self, upload: Upload) -> tuple[bytes, int, str] | None:
        """Uploads that share an id take its rows in turn."""
        source = encoded(self._file.format.written(upload.name))
        query = "SELECT * FROM unclaimed WHERE source = ? ORDER BY number LIMIT 1"
        row: tuple[bytes, int, str] | None = self._store.execute(query, (source,)).fetchone()
        return row

    def _begin(self) -> None:
        self._store.execute("DELETE FROM job")
        self._store.execute("INSERT INTO job VALUES (?)", (self._job,))
        self._store.commit()

    def _merge(self) -> None:
        """Put the retried rows in place of the failed ones, all at once. Doing so twice does no harm."""
        if self._store.execute("SELECT 1 FROM retried").fetchone() is None:
            return
        staging, form = self._folder / "merged", self._file.format
        with staging.open("wb") as merged:
            for number, record in self._records():
                retried = self._store.execute("SELECT row FROM retried WHERE number = ?", (number,)).fetchone()
                # By its source too, in case the file was edited after the run was killed.
                merged.write(retried[0] if retried and form.read(retried[0])[0] == form.read(record)[0] else record)
            merged.flush()
            os.fsync(merged.fileno())
        shutil.copymode(self._file.path, staging)
        staging.replace(self._file.path.resolve())
        self._store.execute("DELETE FROM retried")
        self._store.commit()

    def _foreign(self, cause: str) -> UsageError:
        return UsageError(f"cannot carry on from {self._file.path}: {cause}. Mend it, or delete it to start again")
