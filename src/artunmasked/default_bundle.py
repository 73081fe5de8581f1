"""The bundle in the user's cache, built on first use."""

import hashlib
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from filelock import FileLock

from artunmasked.bundle import FORMAT_VERSION, Bundle, BundleError
from artunmasked.cache import cache_folder


def find_bundle(bundle: Bundle | Path | str | None = None) -> Bundle:
    """Open the given bundle or, given none, the default one."""
    if isinstance(bundle, Bundle):
        return bundle
    if bundle is not None:
        return Bundle.open(bundle)
    folder = cache_folder() / "bundles" / f"compact-{_recipe_hash()}"
    if not folder.exists():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not folder.exists():
                    _export(folder)
        except OSError as error:
            raise BundleError(f"cannot build the models in {folder} ({error}): set ARTUNMASKED_CACHE") from error
    return Bundle.open(folder)


def _export(folder: Path) -> None:
    """Export in a process of its own, so that this one never holds torch. Its progress goes to our stderr."""
    command = [sys.executable, "-m", "artunmasked", "export", str(folder)]
    # `-m` imports from the working folder, and ours may be full of other people's uploads.
    if subprocess.run(command, cwd=folder.parent, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).returncode:
        raise BundleError(
            "the default models could not be built. That takes the `export` extra and the Hugging Face hub, once; "
            "or pass a bundle that was exported elsewhere, with --bundle"
        )


def _recipe_hash() -> str:
    """Hash the exporter and its weights, so that an upgrade never goes on with the models of the release before."""
    digest = hashlib.sha256(str(FORMAT_VERSION).encode())
    root = Path(str(files("artunmasked_export")))
    for path in sorted([*root.rglob("*.py"), *root.glob("weights/*")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
