"""A long run of good and bad uploads while works come and go: memory, and whether the counters add up."""

import io
import itertools
import os
import random
import secrets
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import typer
from PIL import Image

from artunmasked import load_encoder
from artunmasked.default_bundle import find_bundle
from artunmasked.gallery import Gallery, NewWork, index_works
from artunmasked.serving.tokens import WRITE_VARIABLE
from artunmasked_client import Client, RemoteGallery
from replica import Replica
from setting import files_below, machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from stand_ins import ENGINE, stand_in_bundle

TOKEN = secrets.token_hex(16)
BAD, COPIES = 0.05, 0.02
CHANGE_SECONDS = 2
SMALL = 224
FORMATS = ("JPEG",) * 6 + ("PNG", "WEBP")


def reduced(file: Path, kind: str) -> bytes:
    with Image.open(file) as image:
        image.thumbnail((SMALL, SMALL))
        image.convert("RGB").save(saved := io.BytesIO(), kind)
    return saved.getvalue()


def mixture(works: list[bytes], others: list[bytes]) -> Iterator[bytes]:
    chance = random.Random(0)
    while True:
        draw, image = chance.random(), chance.choice(others)
        if draw < BAD:
            yield chance.choice([image[: len(image) // 2], image[:40], chance.randbytes(2000), b"<html>"])
        else:
            yield chance.choice(works) if draw < BAD + COPIES else image


def change(address: str, works: list[bytes], done: threading.Event, changes: Counter[str]) -> None:
    with RemoteGallery(address, token=TOKEN) as gallery:
        for number, image in enumerate(itertools.cycle(works)):
            changes[gallery.enrol(f"new/{number}", "newcomer", image, conflicts=False).status] += 1
            if number >= len(works) // 2:
                gallery.remove([f"new/{number - len(works) // 2}"])
                changes["removed"] += 1
            if done.wait(CHANGE_SECONDS):
                return


def soak(replica: Replica, uploads: Iterator[bytes], coming: list[bytes], count: int, seconds: float) -> None:
    verdicts, errors, changes, done = Counter[str](), Counter[str](), Counter[str](), threading.Event()
    (changer := threading.Thread(target=change, args=[replica.address, coming, done, changes], daemon=True)).start()
    start = time.monotonic()
    in_time = itertools.takewhile(lambda _: time.monotonic() < start + seconds, itertools.islice(uploads, count))
    with Client(replica.address, retries=0) as client:
        for number, result in enumerate(client.screen_many(in_time), 1):
            (errors if result.error else verdicts)[result.error.code if result.error else result.verdict] += 1
            if number % max(1, count // 20) == 0:
                print(f"after {number} uploads and {time.monotonic() - start:.0f} s: PSS {replica.megabytes()} MB")
    done.set()
    changer.join()
    time.sleep(1)  # for the last traces
    print(f"{number} sent; PSS {replica.megabytes()} MB; gallery: {dict(changes)}")
    for name, label, seen in (("verdicts", "verdict", verdicts), ("errors", "code", errors)):
        counted = replica.counts(f"artunmasked_{name}_total", label)
        print(f"{name}: {dict(seen)}; the server counted {'the same' if counted == seen else counted}")
    print(f"calls: {replica.counts('artunmasked_calls_total', 'model')}")
    print(f"restarts: {replica.counts('artunmasked_restarts_total', 'cause')}")


def main(
    works: Path,
    uploads: Path,
    bundle: Path | None = None,
    count: int = 20_000,
    seconds: float = 7200,
    stand_ins: bool = False,
) -> None:
    """Index half of WORKS, while the rest come and go. --stand-ins takes tiny random networks and small images."""
    models, engine = find_bundle(bundle), ENGINE if stand_ins else "auto"
    references, others = (
        [reduced(*pair) for pair in zip(files, itertools.cycle(FORMATS))]
        if stand_ins
        else [*map(Path.read_bytes, files)]
        for files in (files_below(works), files_below(uploads))
    )
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        if stand_ins:
            models = stand_in_bundle(models, Path(folder, "bundle"), seed=0)
        with Gallery.open(path := Path(folder, "gallery"), fingerprint=models.manifest.fingerprint, create=True) as new:
            first = (NewWork(str(number), "ada", image) for number, image in enumerate(references[::2]))
            list(index_works(new, load_encoder(models, engine=engine), first))
        options = "--gallery", path, "--bundle", models.folder, "--engine", engine
        with Replica(*options, environment=os.environ | {WRITE_VARIABLE: TOKEN}) as replica:
            soak(replica, mixture(references, others), references[1::2], count, seconds)


if __name__ == "__main__":
    typer.run(main)
