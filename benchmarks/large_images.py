"""Measure the time and peak memory of decoding very large images, on Linux.

    python benchmarks/large_images.py [--folder DIR] [CASE...]

Each image is synthetic, and is made and decoded in a process of its own. Memory is the rise of the peak resident
size over that of the idle process, so it includes the file's bytes. Making the AVIF and HEIC scans takes several GB.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
import pyvips
from PIL import Image

from artunmasked.intake.decode import decode

SCAN, STRIP = (20_000, 11_000), (800, 37_000)


@dataclass(frozen=True)
class Case:
    """An image to make, the encoder's options, and how many threads decode it at once."""

    size: tuple[int, int] = SCAN
    options: dict[str, Any] = field(default_factory=dict)
    alpha: bool = False
    deep: bool = False
    threads: int = 1


CASES = {
    "photo.jpg": Case((4000, 3000)),
    "scan.jpg": Case(),
    "scan-progressive.jpg": Case(options={"interlace": True}),
    "scan-progressive-4-threads.jpg": Case(options={"interlace": True}, threads=4),
    "scan-progressive-444.jpg": Case(options={"interlace": True, "subsample_mode": "off"}),
    "scan.png": Case(options={"compression": 1}),
    "scan-rgba16.png": Case(options={"compression": 1}, alpha=True, deep=True),
    "scan-rgba16-interlaced.png": Case(options={"compression": 1, "interlace": True}, alpha=True, deep=True),
    "scan.tif": Case(options={"compression": "deflate"}),
    "scan-one-strip.tif": Case(options={"compression": "deflate", "tile_height": SCAN[1]}),
    "scan-tiled-rgba16.tif": Case(options={"compression": "deflate", "tile": True}, alpha=True, deep=True),
    "scan.gif": Case(),
    "scan-1-bit.bmp": Case(),
    "scan.webp": Case((16_383, 6_000), {"effort": 2, "Q": 30}),
    "scan-lossless.webp": Case((16_383, 13_400), {"effort": 0, "lossless": True}),
    "scan.avif": Case(),
    "photo.avif": Case((8064, 6048)),
    "scan-tiled.heic": Case(),
    "strip.jpg": Case(STRIP),
    "strip-progressive-444.jpg": Case(STRIP, {"interlace": True, "subsample_mode": "off"}),
    "strip-rgba16-interlaced.png": Case(STRIP, {"compression": 1, "interlace": True}, alpha=True, deep=True),
    "strip.tif": Case(STRIP, {"compression": "deflate"}),
    "strip.gif": Case(STRIP),
    "strip.bmp": Case(STRIP),
    "strip.avif": Case(STRIP),
    "strip-tiled.heic": Case(STRIP),
    "longest-rgba.png": Case((270, 1_000_000), {"compression": 1}, alpha=True),
}


def make(path: Path, case: Case) -> None:
    """Write a mosaic of 100 px squares in random colours."""
    width, height = case.size
    squares = np.random.default_rng(0).integers(0, 256, (height // 100 + 1, width // 100 + 1, 3 + case.alpha), "uint8")
    image = pyvips.Image.new_from_array(squares, interpretation="srgb").zoom(100, 100).crop(0, 0, width, height)
    if case.deep:
        image = image.colourspace("rgb16")
    if path.suffix == ".heic":
        pillow_heif.options.GRID_TILE_SIZE = 512  # as phones write it; one HEVC frame cannot be this large
        picture = pillow_heif.from_bytes("RGB", case.size, image.write_to_memory())
        picture.save(path, quality=30, enc_params={"preset": "ultrafast"})
    elif path.suffix == ".avif":
        Image.fromarray(image.numpy()).save(path, speed=10, quality=40)
    elif path.suffix == ".gif":
        Image.fromarray(image[0].numpy()).save(path, optimize=False)
    elif path.suffix == ".bmp":  # in full colour, the scan would be past the byte limit
        Image.fromarray(image[0].numpy() > 127 if case.size == SCAN else image.numpy()).save(path)
    else:
        image.write_to_file(path, **case.options)


def peak_megabytes() -> float:
    """Return this process's peak resident size."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def measure(path: Path, case: Case) -> str:
    """Decode a file, and return its row of the table."""
    idle = peak_megabytes()
    data = path.read_bytes()
    start, cpu_start = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(case.threads) as pool:
        height, width, _ = list(pool.map(decode, [data] * case.threads))[-1].pixels.shape
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    sizes = f"{case.size[0]} x {case.size[1]} | {width} x {height}"
    return f"| {path.name} | {sizes} | {seconds:.2f} | {cpu_seconds:.2f} | {peak_megabytes() - idle:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the time and peak memory of decoding very large images.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all of: {', '.join(CASES)}")
    parser.add_argument("--folder", type=Path, help="keep the images here, and reuse them")
    arguments = parser.parse_args()

    def apart(*call: Any) -> Any:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(*call).result()

    print("| Case | Size | Decoded | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.cases or CASES:
            if not (folder / name).exists():
                apart(make, folder / name, CASES[name])
            print(apart(measure, folder / name, CASES[name]), flush=True)


if __name__ == "__main__":
    main()
