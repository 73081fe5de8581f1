"""Under load: kill each worker in turn, then one of two replicas, and then restart both in turn."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import typer

from artunmasked.default_bundle import find_bundle
from artunmasked_client import Client, Result
from replica import Replica
from setting import files_below, indexed, machine

WINDOW = 16
SETTLE_SECONDS = 1.5
LONGEST_SECONDS = 120


def gist(result: Result) -> object:
    return result.sha256, result.verdict, [match.work for match in result.matches]


@contextmanager
def load(addresses: list[str], expected: dict[Path, object]) -> Iterator[None]:
    """Keep a default client's window full, and say afterwards how it fared."""
    done, fates, times = threading.Event(), Counter[str](), [time.monotonic()]

    def files() -> Iterator[Path]:
        for file in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(expected)):
            fates["sent"] += 1
            yield file

    def send() -> None:
        with Client(addresses, window=WINDOW) as client:
            for result in client.screen_many(files()):
                right = gist(result) == expected[Path(result.source)]
                fates["right" if right else result.error.code if result.error else "wrong"] += 1
                times.append(time.monotonic())

    (sender := threading.Thread(target=send)).start()
    try:
        time.sleep(SETTLE_SECONDS)
        yield
    finally:
        done.set()
        sender.join()
    print(f"  {dict(fates)}; at most {max(b - a for a, b in itertools.pairwise(times)):.1f} s between results")


def workers(replica: Replica) -> dict[str, psutil.Process]:
    (triton,) = (process for process in replica.processes() if process.name() == "tritonserver")
    return {Path(worker.cmdline()[1]).parts[-3]: worker for worker in triton.children()} | {"Triton": triton}


def until_ready_again(replica: Replica) -> tuple[float, float]:
    """Return the seconds until it said that it was not ready, and until it had given a verdict again."""
    start, seconds = time.monotonic(), []
    for wanted in (False, True):
        while replica.is_ready() != wanted and time.monotonic() < start + LONGEST_SECONDS:
            time.sleep(0.1)
        seconds.append(time.monotonic() - start)
    return seconds[0], seconds[1]


def main(works: Path, uploads: Path, bundle: Path | None = None) -> None:
    """Index WORKS, and send some of them and of UPLOADS round and round."""
    models, references = find_bundle(bundle), files_below(works)
    files = [*references[:4], *files_below(uploads)[::6]]
    print(machine())
    with indexed(models, references) as gallery, Replica("--gallery", gallery, "--bundle", models.folder) as first:
        with Client(first.address) as client:
            expected = dict(zip(files, map(gist, client.screen_many(files)), strict=True))
        print("kill -9 of each worker")
        with load([first.address], expected):
            for name in sorted(workers(first)):
                workers(first)[name].kill()
                unready, serving = until_ready_again(first)
                cpu = first.cpu_seconds() - sum(first.processes()[0].cpu_times()[:2])
                print(f"  {name}: unready after {unready:.1f} s, serving after {serving:.1f} s ({cpu:.1f} s of CPU)")
                time.sleep(SETTLE_SECONDS)

        with Replica("--gallery", gallery, "--bundle", models.folder) as second:
            print("kill -9 of every process of one of two replicas")
            with load([first.address, second.address], expected):
                supervisor, _keeper, *rest = second.processes()  # the keeper only clears up
                for process in (supervisor, *rest):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                time.sleep(3 * SETTLE_SECONDS)
            second.start()
            print("a rolling restart")
            with load([first.address, second.address], expected):
                for replica in (first, second):
                    start = time.monotonic()
                    replica.stop()
                    print(f"  stopped in {time.monotonic() - start:.1f} s, with status {replica.process.returncode}")
                    replica.start()
                    time.sleep(SETTLE_SECONDS)


if __name__ == "__main__":
    typer.run(main)
