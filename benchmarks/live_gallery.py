"""Two replicas on one PostgreSQL: HTTP beside gRPC, then changes to the gallery through a kill and a crash."""

import bisect
import io
import itertools
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil
import typer
from PIL import Image

from artunmasked.default_bundle import find_bundle
from artunmasked.gallery import Gallery, check
from artunmasked.serving.ports import free_port
from artunmasked.serving.tokens import WRITE_VARIABLE
from artunmasked_client import Client, NotFoundError, RemoteGallery, Removal, Result, ServerError
from artunmasked_client.addresses import Credentials
from artunmasked_client.rest import Rest
from setting import files_below, index, machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from postgresql import Postgresql

TOKEN = secrets.token_hex(16)
IN_FLIGHT, WRITERS = 16, 6
LAG = 200  # enrolments between a work's and its removal, so that many works live through each failure
CONFLICTS_EVERY, PROBE_EVERY = 20, 50


class Replica:
    """`artunmasked serve`, with the revision of every result that it has given, and when it was down."""

    def __init__(self, url: str, bundle: Path) -> None:
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self.client, self.rest = Client(self.address), Rest(self.address, Credentials(TOKEN), 120, 0)
        self.gallery = RemoteGallery(self.address, token=TOKEN, retries=0)
        self.seen: list[tuple[int, float]] = []
        self.down = (0.0, 0.0)
        self._options = ["--bundle", str(bundle), "--port", str(port)]
        self._environment = os.environ | {WRITE_VARIABLE: TOKEN, "ARTUNMASKED_GALLERY": url}

    def start(self) -> None:
        command = [sys.executable, "-m", "artunmasked", "serve", *self._options]
        self.process = subprocess.Popen(command, env=self._environment, stdout=subprocess.PIPE)
        if not self.process.stdout.readline():
            raise SystemExit("a replica did not start")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def kill_and_restart(self) -> None:
        killed, processes = time.monotonic(), self._processes()
        self.process.kill()
        psutil.wait_procs(processes, timeout=15)
        self.start()
        self.down = killed, time.monotonic()

    def screen_until(self, done: threading.Event, files: list[Path]) -> None:
        for file in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(files)):
            with suppress(ServerError):
                self.seen.append((self.client.screen(file).versions.gallery, time.monotonic()))

    def delay(self, revision: int, acknowledged: float) -> float:
        """Return the seconds until a result had taken a change in, less those for which this replica was down."""
        seen = self.seen[bisect.bisect_left(self.seen, (revision,))][1]
        return max(0, seen - acknowledged) - max(0, min(seen, self.down[1]) - max(acknowledged, self.down[0]))

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._processes())

    def _processes(self) -> list[psutil.Process]:
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]


def picture(number: int) -> bytes:
    blocks, file = np.random.default_rng(number).integers(0, 256, (6, 8, 3), np.uint8), io.BytesIO()
    Image.fromarray(blocks).resize((96, 72)).save(file, "PNG")
    return file.getvalue()


def compare_protocols(replica: Replica, files: list[bytes], rounds: int) -> None:
    def over_http(data: bytes) -> Result:
        return replica.rest.call("POST", "/screen", Result, form={"image": ("upload", data)})

    ways = {"gRPC": replica.client.screen, "HTTP": over_http}
    costs: dict[str, list[tuple[float, float]]] = {name: [] for name in ways}
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(over_http, files[:IN_FLIGHT]))
        for turn in range(rounds):
            for name in sorted(ways, reverse=turn % 2 == 1):  # each goes first in turn
                began, cpu = time.monotonic(), replica.cpu_seconds() + time.process_time()
                list(pool.map(ways[name], files))
                costs[name].append((time.monotonic() - began, replica.cpu_seconds() + time.process_time() - cpu))
    for name, taken in costs.items():
        wall, cpu = np.mean(taken, axis=0) / len(files)
        each = ", ".join(f"{len(files) / seconds:.2f}" for seconds, _ in taken)
        print(f"{name}: {1 / wall:.2f} uploads a second ({each}), {1000 * cpu:.0f} ms of CPU each", flush=True)


class Churn:
    """Enrols and removes through either replica, and turns to the other when one fails."""

    def __init__(self, replicas: list[Replica]) -> None:
        self.replicas = replicas
        self.acknowledged: list[tuple[int, float]] = []
        self.present: set[str] = set()
        self.lost = self.repeated = self.probes = self.wrong = 0

    def step(self, number: int) -> None:
        self._change(number, self._enrol)
        if number >= LAG:
            self._change(number - LAG, self._remove)

    def probe(self, number: int) -> None:
        work = f"live-{number}"
        for replica in self.replicas:
            with suppress(ServerError):  # it is down
                found = work in [match.work for match in replica.client.screen(picture(number)).matches]
                self.probes, self.wrong = self.probes + 1, self.wrong + (found != (work in self.present))

    def _change(self, number: int, change: Callable[[Replica, int, bool], int | None]) -> None:
        for attempt in range(600):
            try:
                revision = change(self.replicas[(number + attempt) % 2], number, attempt > 0)
                break
            except ServerError:
                time.sleep(0.1)
        else:
            raise SystemExit("neither replica takes changes")
        self.repeated += attempt > 0
        if revision is not None:
            self.acknowledged.append((revision, time.monotonic()))
        if number % PROBE_EVERY == 0:
            self.probe(number)

    def _enrol(self, replica: Replica, number: int, _: bool) -> int:
        work, artist = f"live-{number}", f"artist-{number % 40}"
        enrolment = replica.gallery.enrol(work, artist, picture(number), conflicts=number % CONFLICTS_EVERY == 0)
        self.present.add(work)
        return enrolment.revision

    def _remove(self, replica: Replica, number: int, again: bool) -> int | None:
        try:
            revision = replica.rest.call("DELETE", f"/works/live-{number}", Removal).revision
        except NotFoundError:
            revision = None
            self.lost += not again  # or else the first attempt did it, and its answer was cut off
        self.present.discard(f"live-{number}")
        return revision


def churn(
    replicas: list[Replica], postgresql: Postgresql, url: str, load: list[Path], changes: int, limit: int
) -> None:
    def crash() -> None:
        postgresql.stop()
        postgresql.start()

    run, done, began, steps = Churn(replicas), threading.Event(), time.monotonic(), (changes + LAG) // 2
    failures = {steps // 3: replicas[0].kill_and_restart, 3 * steps // 4: crash}

    def step(number: int) -> None:
        if time.monotonic() - began < limit:
            if number in failures:
                failing.append(breaker.submit(failures[number]))
            run.step(number)

    failing: list[Future[None]] = []
    with ThreadPoolExecutor(WRITERS + len(replicas)) as pool, ThreadPoolExecutor(1) as breaker:
        screening = [pool.submit(replica.screen_until, done, load) for replica in replicas]
        try:
            list(pool.map(step, range(steps)))
            for failure in failing:
                failure.result()
            last = max(run.acknowledged)[0]
            while any(replica.seen[-1][0] < last for replica in replicas) and not any(one.done() for one in screening):
                time.sleep(0.1)
        finally:
            done.set()
    seconds, screened = time.monotonic() - began, sum(len(replica.seen) for replica in replicas)
    delays = np.array([max(replica.delay(*change) for replica in replicas) for change in run.acknowledged])
    with Gallery.open(url) as gallery:
        stored, damage = {work.id for work in gallery.works() if work.id.startswith("live-")}, list(check(gallery))
    print(f"{len(delays)} changes and {screened} screenings in {seconds:.0f} s; {run.repeated} changes sent again")
    print(f"{len(failing)} of the {len(failures)} failures were brought about")
    print(f"the killed replica was down for {replicas[0].down[1] - replicas[0].down[0]:.0f} s")
    print("seen in a result of both after {:.2f} s (median), {:.2f} s (p99), {:.2f} s (most)".format(
        *np.percentile(delays, [50, 99, 100])
    ))  # fmt: skip
    print(f"{run.wrong} of {run.probes} screenings of a work just enrolled or removed were wrong")
    print(f"lost: {run.lost + len(run.present - stored)}; come back: {len(stored - run.present)}; damaged: {damage}")


def main(
    works: Path, uploads: Path, bundle: Path | None = None, changes: int = 2000, rounds: int = 4, seconds: int = 1200
) -> None:
    """Index WORKS, and screen UPLOADS. The works that come and go are tiny and synthetic."""
    models, files = find_bundle(bundle), files_below(uploads)
    print(machine(), flush=True)
    with Postgresql() as postgresql, ExitStack() as stack:
        index(models, files_below(works), url := postgresql.new_database())
        replicas = []
        for _ in range(2 if changes else 1):
            replicas.append(replica := Replica(url, models.folder))
            replica.start()
            stack.callback(replica.stop)
        if rounds:
            compare_protocols(replicas[0], [file.read_bytes() for file in files], rounds)
        if changes:
            churn(replicas, postgresql, url, files, changes, seconds)


if __name__ == "__main__":
    typer.run(main)
