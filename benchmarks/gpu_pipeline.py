"""From bytes to verdict on a GPU: agreement with the CPU, speed, and the CPU's share. The gallery is SYNTHETIC.

A stage of gpu.py. With `--device cpu` it needs no GPU, and still measures what the CPU spends outside the networks.
"""

import contextlib
import io
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from threading import Barrier
from unittest.mock import patch

import cv2
import numpy as np
import typer
from PIL import Image

from artunmasked import Screener, load_encoder
from artunmasked.arrays import Pixels
from artunmasked.bundle import Bundle
from artunmasked.demo.painter import paint
from artunmasked.devices import Device
from artunmasked.gallery import Gallery, NewWork, index_works
from artunmasked.intake.decode import decode
from artunmasked.intake.prepare import prepare
from artunmasked.runtime.engines import REFERENCE
from artunmasked.runtime.rows import usable_cores
from million import fill
from setting import files_below

DECOYS, ORIGINALS, UNRELATED = 10, 10, 20
SIZE = 1152, 864
ONE_COPY_IN = 20
COMPARED, PER_PROCESS = 40, 400
ALL = 2**62  # as `exact_up_to`


def jpeg(picture: Pixels, seed: int) -> bytes:
    """Return a 1 MP file that no other seed gives: its own crop, with its own grain."""
    random = np.random.default_rng(seed)
    top, left = random.integers(1, 30, 2)
    enlarged = cv2.resize(picture[top:-left, left:-top], SIZE, interpolation=cv2.INTER_CUBIC)
    grainy = cv2.add(enlarged, random.integers(8, size=enlarged.shape, dtype=np.uint8))
    Image.fromarray(grainy).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def pictures_from(images: Path | None) -> list[Pixels]:
    """Read a folder's first images, or paint some. Those are much alike, so more candidates need verifying."""
    wanted = DECOYS + ORIGINALS + UNRELATED
    if images is None:
        return [paint(seed) for seed in range(wanted)]
    if len(files := files_below(images)) < wanted:
        raise typer.BadParameter(f"{images} holds fewer than {wanted} images")
    return [decode(file.read_bytes()).pixels for file in files[:wanted]]


def make(
    folder: Path, bundle: Bundle, device: Device, works: int, count: int, images: Path | None = None
) -> list[bytes]:
    """Write a gallery, and return uploads of which one in twenty is a copy."""
    pictures, new = pictures_from(images), []
    for number, picture in enumerate(pictures[: DECOYS + ORIGINALS]):
        Image.fromarray(picture).save(path := folder / f"{number}.jpg", quality=95)
        new.append(NewWork(path.name, f"artist-{number % 4}", path))
    encoder = load_encoder(bundle, device=device)
    with Gallery.open(folder / "gallery", fingerprint=bundle.manifest.fingerprint, create=True) as gallery:
        for part in new[:DECOYS], new[DECOYS:]:  # so that the decoys have the first keys
            list(index_works(gallery, encoder, part))
    fill(folder / "gallery", works, len(encoder.look(pictures[:1])[0].vector))
    originals, unrelated = pictures[DECOYS:-UNRELATED], pictures[-UNRELATED:]
    return [
        jpeg(unrelated[seed % UNRELATED] if seed % ONE_COPY_IN else originals[seed // ONE_COPY_IN % ORIGINALS], seed)
        for seed in range(count)
    ]


@contextlib.contextmanager
def opened(folder: Path, bundle: Path, device: Device, engine: str = "auto") -> Iterator[Screener]:
    """A synthetic work is only a vector. When one is retrieved, the matcher gets a decoy's sketch and rendition."""
    sketches, rendition = Gallery.sketches, Gallery.rendition

    def donor(key: int) -> int:
        return key if key <= DECOYS + ORIGINALS else 1 + key % DECOYS

    def lent(gallery: Gallery, keys: list[int]) -> dict[int, bytes]:
        stored = sketches(gallery, [donor(key) for key in keys])
        return {key: stored[donor(key)] for key in keys}

    with (
        patch.multiple(Gallery, sketches=lent, rendition=lambda gallery, key: rendition(gallery, donor(key))),
        Screener(folder / "gallery", bundle, device=device, engine=engine) as screener,
    ):
        yield screener


def thread_milliseconds(work: Callable[[bytes], object], uploads: list[bytes]) -> float:
    """Return the mean CPU time of the calling thread, which leaves out the networks: they have threads of their own."""
    start = time.thread_time()
    for upload in uploads:
        work(upload)
    return 1000 * (time.thread_time() - start) / len(uploads)


def report_cpu_time(screener: Screener, uploads: list[bytes]) -> None:
    cv2.setNumThreads(1)
    screener.screen(uploads[0])
    steps = decode, partial(prepare, geometry=screener.bundle.manifest.geometry), screener.screen
    decoding, intake, whole = (thread_milliseconds(step, uploads) for step in steps)
    print(
        f"CPU ms an upload, outside the networks: {whole:.1f}, of which decoding {decoding:.1f}, "
        f"the rest of intake {intake - decoding:.1f}, and search and matching {whole - intake:.1f}"
    )


def report_agreement(folder: Path, bundle: Path, screener: Screener, uploads: list[bytes]) -> None:
    with (
        Gallery.open(folder / "gallery", device="cuda") as ours,
        Gallery.open(folder / "gallery", exact_up_to=ALL) as exact,
    ):
        query = load_encoder(bundle, engine=REFERENCE).look([decode(uploads[0]).pixels])[0].vector
        for options in ({}, {"uploader": "artist-1"}, {"among": ["artist-0", "artist-2"]}):
            assert ours.search(query, 10, **options) == exact.search(query, 10, **options), options
    print("search agrees with exact search on the CPU")
    with (
        patch.object(Gallery, "open", partial(Gallery.open, exact_up_to=ALL)),
        opened(folder, bundle, "cpu", REFERENCE) as cpu,
    ):
        pairs = list(zip(screener.screen_many(uploads), cpu.screen_many(uploads), strict=True))
    same = sum(ours.verdict == theirs.verdict for ours, theirs in pairs)
    shift = statistics.mean(abs(ours.ai.probability - theirs.ai.probability) for ours, theirs in pairs)
    print(f"{same} of {len(pairs)} verdicts are those of fp32 on the CPU; probabilities move by {shift:.4f}")
    assert same >= len(pairs) - 1


def timed(folder: Path, bundle: Path, device: Device, start: Barrier, uploads: list[bytes]) -> tuple[float, int]:
    """Return one process's seconds and matches."""
    try:
        with opened(folder, bundle, device) as screener:
            list(screener.screen_many(uploads[:2]))
            start.wait()
            began = time.perf_counter()
            matched = sum(bool(result.matches) for result in screener.screen_many(uploads))
            return time.perf_counter() - began, matched
    except BaseException:
        start.abort()
        raise


def report_speed(folder: Path, bundle: Path, device: Device, uploads: list[bytes], processes: int) -> None:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        step = -(-len(uploads) // processes)
        shares = [uploads[first : first + step] for first in range(0, len(uploads), step)]
        work = partial(timed, folder, bundle, device, manager.Barrier(len(shares)))
        seconds, matched = zip(*pool.map(work, shares), strict=True)
    rate = len(uploads) / max(seconds)
    print(f"{rate:,.1f} uploads a second in {processes} process(es); {sum(matched)} of {len(uploads)} matched")


def main(
    bundle: Path, images: Path | None = None, device: Device = "cuda", works: int = 100_000, count: int = 3200
) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        uploads = make(folder, Bundle.open(bundle), device, works, count, images)
        with opened(folder, bundle, device) as screener:
            print(f"{works:,} works; {usable_cores()} cores; {screener.engines}")
            if device == "cuda":
                report_agreement(folder, bundle, screener, uploads[:COMPARED])
            report_cpu_time(screener, uploads[:COMPARED])
        for processes in sorted({1, max(1, usable_cores() // 2)}):
            report_speed(folder, bundle, device, uploads[: PER_PROCESS * processes], processes)


if __name__ == "__main__":
    typer.run(main)
