"""Uploads a second from bytes to verdict: through gRPC, in process, on plain ONNX Runtime, and as the paper has it."""

import contextlib
import statistics
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import typer

from artunmasked import Screener
from artunmasked.default_bundle import find_bundle
from artunmasked.runtime.engines import REFERENCE
from artunmasked.serving.server import Server
from artunmasked_client import Client, Result
from paper_pipeline import PaperPipeline
from setting import files_below, indexed, machine


def main(works: Path, uploads: Path, bundle: Path | None = None, rounds: int = 3) -> None:
    """Index WORKS and screen UPLOADS. The contenders take turns on a share of them, so drift hits all alike."""
    models, files = find_bundle(bundle), files_below(uploads)
    with contextlib.ExitStack() as stack:
        references, start = files_below(works), time.perf_counter()
        gallery = stack.enter_context(indexed(models, references))
        rate, size = len(references) / (time.perf_counter() - start), sum(f.stat().st_size for f in gallery.iterdir())
        print(f"indexed {len(references)} works: {rate:.1f} a second, {size / len(references) / 1000:.0f} KB each")
        server = stack.enter_context(Server(models, gallery))
        client = stack.enter_context(Client(server.address))
        tuned = stack.enter_context(Screener(gallery, models))
        plain = stack.enter_context(Screener(gallery, models, engine=REFERENCE))
        paper = PaperPipeline()
        contenders: dict[str, Callable[[list[Path]], list]] = {
            "gRPC": lambda share: list(client.screen_many(share)),
            "in process": lambda share: list(tuned.screen_many(share)),
            "plain ONNX Runtime fp32": lambda share: list(plain.screen_many(share)),
            "the paper as written": lambda share: [paper.run(path) for path in share],
        }
        seconds = dict.fromkeys(contenders, 0.0)
        results: dict[str, list[Result]] = {name: [] for name in contenders}
        for run in contenders.values():
            run(files[:2])
        for turn in range(rounds):
            for name, run in contenders.items():
                start = time.perf_counter()
                results[name] += run(files[turn::rounds])
                seconds[name] += time.perf_counter() - start
        latencies = []
        for path in files[::4]:
            start = time.perf_counter()
            client.screen(path)
            latencies.append(time.perf_counter() - start)

    print(f"{machine()}\nengines: {server.engine}; {len(files)} uploads")
    for name, spent in seconds.items():
        print(f"{name:>24}: {len(files) / spent:6.2f} a second; gRPC is {spent / seconds['gRPC']:.2f}x")
    served = results["gRPC"]
    for name in ("in process", "plain ONNX Runtime fp32"):
        same = sum(ours.verdict == theirs.verdict for ours, theirs in zip(served, results[name], strict=True))
        print(f"same verdict through gRPC and {name}: {same} of {len(files)}")
    print(f"verdicts: {dict(Counter(result.verdict for result in served))}")
    print(f"tiles an upload: {statistics.mean(result.ai.tiles for result in served if result.ai):.2f}")
    print(f"one upload at a time through gRPC: median {1000 * statistics.median(latencies):.0f} ms")


if __name__ == "__main__":
    typer.run(main)
