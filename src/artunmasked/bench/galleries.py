"""Screening and indexing as a gallery grows to a million works."""

import shutil
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import psutil

from artunmasked.bench.report import Plot, Row, Table
from artunmasked.bench.stand import Stand, answered
from artunmasked.bench.synthetic import fill, furnish, vector_length
from artunmasked.bench.timing import apart, timed
from artunmasked.devices import Device
from artunmasked.gallery import Gallery


def measure(stand: Stand) -> Iterator[Table]:
    rows = [_at(stand, size) for size in stand.effort.gallery_sizes]
    yield Table(
        name="galleries",
        title="In process, by the size of the gallery",
        rows=rows,
        plot=Plot("works", ("others_a_second", "copies_a_second", "indexed_a_second")),
        notes=[
            f"{len(stand.pictures.works)} works are images, and the rest are SYNTHETIC vectors. Those that an upload "
            "retrieves are lent a real work's pixels, so there is as much to verify at every size.",
            "Synthetic works have no style, so attribution is not measured here.",
        ],
    )


def _at(stand: Stand, size: int) -> Row:
    path = Path(shutil.copytree(stand.gallery, stand.new_folder() / "gallery"))
    fill(path, size, vector_length(stand.gallery))
    row = apart(partial(_open, path, stand.device))
    count = max(stand.effort.uploads // 4, 1)
    others, copies = (list(islice(cycle(files), count)) for files in (stand.pictures.others, stand.copies))
    with stand.open(path) as screener:
        furnish(screener, stand.gallery, list(dict.fromkeys(others + copies)))
        for name, files in (("others", others), ("copies", copies)):
            seconds, results = timed(partial(answered, screener.screen_many(files)))
            row |= {f"{name}_a_second": count / seconds, f"{name}_matched": sum(bool(each.matches) for each in results)}
    row |= {"of": count, "indexed_a_second": count / timed(partial(stand.index, stand.gathered(others), path))[0]}
    shutil.rmtree(path)
    return row


def _open(path: Path, device: Device) -> Row:
    process = psutil.Process()
    idle = process.memory_info().rss
    with Gallery.open(path, device=device) as gallery:
        seconds, _ = timed(gallery.refresh)
        added = process.memory_info().rss - idle
        return {"works": gallery.searchable(), "open_seconds": seconds, "memory_MB": added / 1e6}
