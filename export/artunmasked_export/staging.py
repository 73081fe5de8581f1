"""Write a folder so that it appears whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from artunmasked.bundle import BundleError


@contextmanager
def staged(folder: Path, what: str) -> Iterator[Path]:
    """Yield a folder to fill, which then takes the place of a new or empty one."""
    folder = folder.resolve()
    try:
        if folder.exists() and any(folder.iterdir()):
            raise BundleError(f"{folder} is not empty: export to a new folder")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export-") as scratch:
            staging = Path(scratch, "staged")
            staging.mkdir()
            yield staging
            if folder.exists():
                folder.rmdir()
            staging.rename(folder)
    except OSError as error:
        raise BundleError(f"cannot write the {what} {folder}: {error.strerror}") from error
