"""What the benchmarks share: their images, a gallery of them, and a line that says where they ran."""

import contextlib
import platform
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from artunmasked import load_encoder
from artunmasked.bench import stand
from artunmasked.bench.machine import processor
from artunmasked.bundle import Bundle


def files_below(*folders: Path) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()]


def index(bundle: Bundle, works: list[Path], path: Path) -> None:
    """Add works to a gallery, each with its path for an id and its folder for an artist."""
    stand.index(load_encoder(bundle), works, path)


@contextlib.contextmanager
def indexed(bundle: Bundle, works: list[Path]) -> Iterator[Path]:
    """Yield a temporary gallery of works."""
    with tempfile.TemporaryDirectory() as folder:
        index(bundle, works, Path(folder, "gallery"))
        yield Path(folder, "gallery")


def machine() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("openvino", "onnxruntime"))
    return f"{processor()}; Python {platform.python_version()}, {libraries}"
