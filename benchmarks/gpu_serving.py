"""`serve` on a GPU with each backend that is here, against the verdicts in process. A stage of gpu.py."""

import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import typer

from artunmasked import Screener
from artunmasked.bundle import Bundle
from artunmasked.devices import Device
from artunmasked.serving.installation import Installation
from artunmasked.serving.server import Server
from artunmasked_client import Client
from artunmasked_export.native import write_native
from gpu_pipeline import COMPARED, DECOYS, ORIGINALS, make


def main(bundle: Path, device: Device = "cuda", count: int = 400) -> None:
    models, installed = Bundle.open(bundle), Installation.find().home / "backends"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        uploads = make(folder, models, device, DECOYS + ORIGINALS, count)
        with Screener(folder / "gallery", models, device=device) as screener:
            expected = [result.verdict for result in screener.screen_many(uploads[:COMPARED])]
        for backend in ("python", "onnxruntime", "tensorrt"):
            networks = None if backend == "python" else folder / backend
            if networks is not None:
                if not find_spec(backend) or not (installed / backend).exists():
                    print(f"{backend}: NOT RUN, since the package or Triton's backend is not here")
                    continue
                write_native(networks, models, backend, device)
            server = Server(models, folder / "gallery", device=device, networks=networks)
            with server, Client(server.address) as client:
                start = time.perf_counter()
                verdicts = [result.verdict for result in client.screen_many(uploads)]
                rate = len(uploads) / (time.perf_counter() - start)
            same = sum(ours == theirs for ours, theirs in zip(verdicts, expected, strict=False))
            print(f"{server.engine}: {rate:,.1f} uploads a second; {same} of {len(expected)} verdicts as in process")
            assert same >= len(expected) - 1
            assert "error" not in verdicts


if __name__ == "__main__":
    typer.run(main)
