"""NVIDIA's Triton server, as the `nvidia-pytriton` wheel installs it, and how to start it safely."""

import importlib.util
import os
import secrets
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from artunmasked.serving.errors import ServeError
from artunmasked.serving.keeper import GRACE_SECONDS
from artunmasked.serving.ports import HOST

_INSTALL = "install ArtUnmasked with its `server` extra"
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_LIBRARY_MISSING = 127  # the dynamic loader's exit status

# An operator's own values for these are kept.
_TUNING = {
    # The networks already use every core. A pool in each worker would only compete with them.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # Left to itself, glibc raises these with the largest block seen, and keeps that much in each of many arenas.
    "MALLOC_ARENA_MAX": "2",
    "MALLOC_MMAP_THRESHOLD_": str(16 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(32 * 2**20),
}


@dataclass(frozen=True)
class Installation:
    """The wheel's `pytriton` folder. The package itself is never imported."""

    package: Path

    @classmethod
    def find(cls) -> "Installation":
        """Return the installed server, or raise `ServeError` if it cannot run here."""
        if sys.platform != "linux":
            raise ServeError("Triton runs on Linux only: screen in process here, with `artunmasked screen`")
        spec = importlib.util.find_spec("pytriton")
        if spec is None or spec.origin is None:
            raise ServeError(f"Triton is not installed: {_INSTALL}")
        if int(np.__version__.partition(".")[0]) >= 2:
            raise ServeError(f"Triton's Python backend needs numpy < 2, and this is numpy {np.__version__}: {_INSTALL}")
        found = cls(Path(spec.origin).parent)
        if not found._stub.exists():
            raise ServeError(f"Triton has no worker for Python {_PYTHON}: serve from Python 3.10 to 3.12")
        trial = subprocess.run([found._stub], env=found.environment(), capture_output=True, errors="replace")
        if trial.returncode == _LIBRARY_MISSING:
            raise ServeError(
                f"Triton's workers cannot start ({trial.stderr.strip()}): they need a Python that has its shared "
                f"library, which Debian and Ubuntu ship as libpython{_PYTHON}"
            )
        return found

    @property
    def _stub(self) -> Path:
        return self.package / "tritonserver/python_backend_stubs" / _PYTHON / "triton_python_backend_stub"

    def link_backend(self, backends: Path) -> None:
        """Gather the Python backend and this Python's worker in one folder, as Triton expects them."""
        (backends / "python").mkdir(parents=True)
        for file in (*(self.package / "tritonserver/backends/python").iterdir(), self._stub):
            if file.is_file():
                (backends / "python" / file.name).symlink_to(file)

    def environment(self, python_bin: Path | None = None) -> dict[str, str]:
        """Return the variables with which Triton's workers find Python's library, and run from `python_bin`."""
        environment = _TUNING | dict(os.environ)
        searched_first = {
            "PATH": [python_bin],
            "LD_LIBRARY_PATH": [Path(sys.base_prefix) / "lib", sysconfig.get_config_var("LIBDIR")],
        }
        for name, folders in searched_first.items():
            environment[name] = os.pathsep.join(str(folder) for folder in [*folders, os.environ.get(name)] if folder)
        return environment

    def command(self, *, name: str, models: Path, backends: Path, port: int) -> list[str]:
        """Return the command line of a server that reports this name, and names its shared memory after it."""
        return [
            str(self.package / "tritonserver/bin/tritonserver"),
            f"--id={name}",
            f"--model-repository={models}",
            "--model-control-mode=none",
            "--disable-auto-complete-config",
            f"--backend-directory={backends}",
            f"--backend-config=python,shm-region-prefix-name={name}_",
            f"--backend-config=python,shm-default-byte-size={2**20}",
            f"--backend-config=python,shm-growth-byte-size={4 * 2**20}",
            "--pinned-memory-pool-byte-size=0",
            f"--grpc-address={HOST}",
            f"--grpc-port={port}",
            "--reuse-grpc-port=false",
            "--grpc-infer-allocation-pool-size=0",  # a pooled request keeps the room of the largest upload it held
            # Any local user can read a command line, so the header has capitals, which gRPC lets no caller send.
            f"--grpc-restricted-protocol=model-repository,shared-memory,trace,logging:CLOSED={secrets.token_hex()}",
            f"--metrics-address={HOST}",
            f"--metrics-port={port + 1}",
            "--allow-gpu-metrics=false",
            "--allow-http=false",
            "--allow-sagemaker=false",
            "--allow-vertex-ai=false",
            "--log-info=false",
            f"--exit-timeout-secs={GRACE_SECONDS}",
        ]
