"""NVIDIA's Triton server, from the `nvidia-pytriton` wheel or NVIDIA's container, and how to start it safely."""

import importlib.util
import os
import secrets
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from artunmasked.serving.endpoint import Endpoint
from artunmasked.serving.errors import ServeError
from artunmasked.serving.keeper import GRACE_SECONDS
from artunmasked.serving.ports import HOST
from artunmasked_client.addresses import grpc_key

TRACES = "traces"
_INSTALL = "install ArtUnmasked with its `server` extra"
_HOME = "ARTUNMASKED_TRITON"
_STUB = "triton_python_backend_stub"
_PINNED_BYTES = 256 * 2**20  # Triton's own default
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
    """A folder with Triton's `bin` and `backends`, and its worker for this Python."""

    home: Path
    stub: Path

    @classmethod
    def find(cls) -> "Installation":
        """Return the installed server, or raise `ServeError` if it cannot run here."""
        if sys.platform != "linux":
            raise ServeError("Triton runs on Linux only: screen in process here, with `artunmasked screen`")
        found = cls._at(Path(home).absolute()) if (home := os.environ.get(_HOME)) else cls._in_wheel()
        if int(np.__version__.partition(".")[0]) >= 2:
            raise ServeError(f"Triton's Python backend needs numpy < 2, and this is numpy {np.__version__}: {_INSTALL}")
        trial = subprocess.run([found.stub], env=found.environment(), capture_output=True, errors="replace")
        if trial.returncode == _LIBRARY_MISSING:
            raise ServeError(
                f"Triton's workers cannot start ({trial.stderr.strip()}): they need a Python that has its shared "
                f"library, which Debian and Ubuntu ship as libpython{_PYTHON}"
            )
        return found

    @classmethod
    def _in_wheel(cls) -> "Installation":
        spec = importlib.util.find_spec("pytriton")  # the package itself is never imported
        if spec is None or spec.origin is None:
            raise ServeError(f"Triton is not installed: {_INSTALL}")
        home = Path(spec.origin).with_name("tritonserver")
        if not (stub := home / "python_backend_stubs" / _PYTHON / _STUB).exists():
            raise ServeError(f"Triton has no worker for Python {_PYTHON}: serve from Python 3.10 to 3.12")
        return cls(home, stub)

    @classmethod
    def _at(cls, home: Path) -> "Installation":
        stub = home / "backends/python" / _STUB
        if not stub.exists() or not (home / "bin/tritonserver").exists():
            raise ServeError(f"{_HOME} names {home}, which holds no Triton with a Python backend")
        return cls(home, stub)

    def link_backends(self, backends: Path, native: str | None) -> None:
        """Gather the Python backend, this Python's worker and any native backend, as Triton expects them."""
        (backends / "python").mkdir(parents=True)
        for file in {*(self.home / "backends/python").iterdir(), self.stub}:
            if file.is_file():
                (backends / "python" / file.name).symlink_to(file)
        if native is not None:
            if not (self.home / "backends" / native).is_dir():
                raise ServeError(
                    f"the Triton in {self.home} has no {native} backend: serve from the GPU image, "
                    f"or set {_HOME} to a Triton that has one"
                )
            (backends / native).symlink_to(self.home / "backends" / native)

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

    def prepare(self, folder: Path, endpoint: Endpoint, metrics_port: int, *, gpu: bool) -> list[str]:
        """Return the command line of a server that runs from a folder, and takes its name for its shared memory."""
        name = folder.name
        (folder / TRACES).mkdir()
        return [
            str(self.home / "bin/tritonserver"),
            f"--id={name}",
            f"--model-repository={folder / 'models'}",
            "--model-control-mode=none",
            "--disable-auto-complete-config",
            f"--backend-directory={folder / 'backends'}",
            f"--backend-config=python,shm-region-prefix-name={name}_",
            f"--backend-config=python,shm-default-byte-size={2**20}",
            f"--backend-config=python,shm-growth-byte-size={4 * 2**20}",
            f"--pinned-memory-pool-byte-size={_PINNED_BYTES if gpu else 0}",
            f"--grpc-address={endpoint.bracketed}",
            f"--grpc-port={endpoint.port}",
            "--reuse-grpc-port=false",
            "--grpc-infer-allocation-pool-size=0",  # a pooled request keeps the room of the largest upload it held
            # Any local user can read a command line, so the header has capitals, which gRPC lets no caller send.
            f"--grpc-restricted-protocol=model-repository,shared-memory,trace,logging:CLOSED={secrets.token_hex()}",
            *_access(folder, endpoint),
            "--grpc-http2-min-recv-ping-interval-without-data=5000",  # clients ping, to notice a machine that vanishes
            "--grpc-max-connection-age=60000",  # they then look our name up again, and find new replicas
            f"--trace-config=triton,file={folder / TRACES / 'call'}",
            "--trace-config=triton,log-frequency=1",
            "--trace-config=rate=1",
            "--trace-config=level=TIMESTAMPS",
            f"--metrics-address={HOST}",
            f"--metrics-port={metrics_port}",
            f"--allow-gpu-metrics={str(gpu).lower()}",
            "--allow-http=false",
            "--allow-sagemaker=false",
            "--allow-vertex-ai=false",
            "--log-info=false",
            f"--exit-timeout-secs={GRACE_SECONDS}",
        ]


def _access(folder: Path, endpoint: Endpoint) -> list[str]:
    """The token guards every model alike, so an inner one is no way around it. Only health stays open."""
    options = []
    if (token := endpoint.tokens.read) is not None:
        options.append(f"--grpc-restricted-protocol=inference,metadata,model-config,statistics:key={grpc_key(token)}")
    if (certificate := endpoint.certificate) is not None:
        chain, key = folder / "chain.pem", folder / "key.pem"
        chain.write_bytes(certificate.chain)
        key.write_bytes(certificate.key)
        options += ["--grpc-use-ssl=true", f"--grpc-server-cert={chain}", f"--grpc-server-key={key}"]
    return options
