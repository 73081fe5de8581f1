"""The memory of `artunmasked serve`, Triton and its workers together, over a long run of uploads."""

import itertools
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import typer

from artunmasked.default_bundle import find_bundle
from artunmasked.serving.ports import free_port
from artunmasked_client import Client
from large_images import CASES, make
from setting import files_below, indexed, machine


def megabytes(root: psutil.Process) -> tuple[int, int]:
    """Return the tree's PSS, which counts a shared page once, and its RSS, which counts it in every process."""
    usage = [process.memory_full_info() for process in (root, *root.children(recursive=True))]
    return sum(part.pss for part in usage) // 10**6, sum(part.rss for part in usage) // 10**6


def screen_large_images(client: Client, root: psutil.Process) -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        for name in ("strip.jpg", "scan.jpg", "scan.png", "scan-progressive.jpg"):
            make(Path(folder, name), CASES[name])
            call, peak = pool.submit(client.screen, Path(folder, name)), 0
            while not call.done():
                peak = max(peak, megabytes(root)[0])
            print(f"{name}: {call.result().verdict}; peak PSS {peak} MB, then {megabytes(root)[0]} MB")


def main(works: Path, uploads: Path, bundle: Path | None = None, count: int = 5000) -> None:
    """Index WORKS. Screen UPLOADS round and round, with one in twenty taken from WORKS, and then huge images."""
    models, references, port = find_bundle(bundle), files_below(works), free_port()
    matching, others = itertools.cycle(references), itertools.cycle(files_below(uploads))
    files = (next(others if index % 20 else matching) for index in range(count))
    print(machine())
    with indexed(models, references) as gallery, Client(f"127.0.0.1:{port}") as client:
        options = ["--gallery", str(gallery), "--bundle", str(models.folder), "--port", str(port)]
        with subprocess.Popen([sys.executable, "-m", "artunmasked", "serve", *options]) as server:
            try:
                while not client.ready():
                    if server.poll() is not None:
                        raise SystemExit("the server did not start")
                    time.sleep(1)
                verdicts, start = Counter[str](), time.perf_counter()
                for done, result in enumerate(client.screen_many(files), 1):
                    verdicts[result.verdict] += 1
                    if done % max(1, count // 10) == 0:
                        pss, rss = megabytes(psutil.Process(server.pid))
                        print(f"after {done:5} uploads: PSS {pss} MB, RSS {rss} MB", flush=True)
                print(f"{count / (time.perf_counter() - start):.2f} a second; verdicts: {dict(verdicts)}")
                screen_large_images(client, psutil.Process(server.pid))
            finally:
                server.terminate()


if __name__ == "__main__":
    typer.run(main)
