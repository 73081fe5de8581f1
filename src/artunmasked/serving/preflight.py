"""Check the gallery and choose the engines, in a process of their own.

Both load libraries and data that the supervisor would otherwise hold for as long as it serves.
"""

import json
import os
import subprocess
import sys

from msgspec.structs import replace

from artunmasked.bundle import Bundle
from artunmasked.devices import check_device
from artunmasked.serving.errors import ServeError
from artunmasked.serving.keeper import die_with_parent
from artunmasked.serving.settings import Settings
from artunmasked_client import ArtUnmaskedError

_MOST_BEHIND = 100  # works that the first upload can describe, and still be answered in time


def settle(settings: Settings, engine: str, secrets: dict[str, str]) -> Settings:
    """Return the settings with the engines that `engine` means here, or raise `ServeError` if they cannot be served."""
    # Our own import path: `-c` would add the working folder, which may be full of other people's uploads.
    script = f"import sys; sys.path[:] = {sys.path!a}; from {__name__} import main; main()"
    command = [sys.executable, "-c", script, json.dumps([settings.to_parameters(), engine])]
    run = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace", env=os.environ | secrets
    )
    if run.returncode != 0:
        raise ServeError(f"checking the bundle and the gallery ended with status {run.returncode}")
    answer = json.loads(run.stdout.splitlines()[-1])
    if "error" in answer:
        raise ServeError(answer["error"])
    return replace(settings, engines=answer["engines"])


def main() -> None:
    """Be the other process: read the settings from the command line, and print the engines or the error."""
    die_with_parent()
    parameters, engine = json.loads(sys.argv[1])
    settings = Settings.from_parameters(parameters)
    answer: dict[str, object]
    try:
        from artunmasked.gallery import Gallery
        from artunmasked.runtime.tuning import choose_engines

        bundle = Bundle.open(settings.bundle)
        if settings.gallery is not None:
            with Gallery.open(settings.gallery, fingerprint=bundle.manifest.fingerprint) as gallery:
                if (behind := gallery.behind()) > _MOST_BEHIND:
                    raise ServeError(
                        f"{behind:,} works have been enrolled with another bundle: "
                        f"first run `artunmasked gallery rebuild {settings.gallery}` with this one"
                    )
        if settings.networks is None:
            answer = {"engines": choose_engines(bundle, engine, settings.device)}
        else:
            check_device(settings.device)
            answer = {"engines": settings.engines}
    except ArtUnmaskedError as error:
        answer = {"error": str(error)}
    except ModuleNotFoundError as error:
        answer = {"error": f"{error.name} is not installed: install ArtUnmasked with `server`, and `cpu` or `gpu`"}
    print(json.dumps(answer))
