"""The same pictures as thumbnails, as photographs and in other formats."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pillow_heif
from PIL import Image

from artunmasked.bench import interfaces
from artunmasked.bench.features import median_on_new_files
from artunmasked.bench.pictures import MEGAPIXEL, grainy, picture_of
from artunmasked.bench.report import Plot, Row, Table
from artunmasked.bench.stand import Stand

_PHOTOGRAPH = 4000, 3000
# The first is the one that the others are compared with.
KINDS = {
    "1 MP JPEG": (MEGAPIXEL, ".jpg"),
    "thumbnail": ((200, 150), ".jpg"),
    "12 MP JPEG": (_PHOTOGRAPH, ".jpg"),
    "1 MP PNG": (MEGAPIXEL, ".png"),
    "12 MP HEIC": (_PHOTOGRAPH, ".heic"),
}
_HEIC_TILE = 512  # as phones write it


def save(picture: Image.Image, path: Path) -> None:
    if path.suffix == ".heic":
        heif = pillow_heif.from_pillow(picture)
        heif.save(path, quality=50, tile_size=_HEIC_TILE, enc_params={"preset": "ultrafast"})
    else:
        picture.save(path, quality=90)


def measure(stand: Stand, *, served: bool) -> Iterator[Table]:
    work, folder = stand.pictures.works[0], stand.new_folder()
    sources = {"copy": picture_of(work), "other": picture_of(stand.pictures.others[0])}
    files: dict[str, dict[str, Path]] = {}
    for kind, ((width, height), suffix) in KINDS.items():
        files[kind] = {role: folder / f"{role} {kind}{suffix}" for role in sources}
        for role, source in sources.items():
            scale = (width * height / (source.width * source.height)) ** 0.5
            save(grainy(source, (round(scale * source.width), round(scale * source.height))), files[kind][role])

    rows: list[Row] = []
    for name in ("Python", "client") if served else ("Python",):
        with ExitStack() as stack:
            interface = interfaces.python(stand) if name == "Python" else interfaces.client(stand, stack)
            found: dict[str, Row] = {
                kind: {"input": kind, "interface": name, "KB": made["other"].stat().st_size / 1000}
                for kind, made in files.items()
            }
            for column, feature, roles in (
                ("screen_ms", "screen", ["other"]),
                ("screen_copy_ms", "screen", ["copy"]),
                ("attribute_ms", "attribute", ["other"]),
                ("compare_ms", "compare", ["copy", "work"]),
                ("report_ms", "report", ["copy", "work"]),
                ("index_ms", "index", ["other"]),
            ):
                given = {kind: [made.get(role, work) for role in roles] for kind, made in files.items()}
                interface[feature](stand.gathered(next(iter(given.values()))))
                for kind, each in given.items():
                    found[kind][column] = 1000 * median_on_new_files(
                        stand, interface[feature], each, stand.effort.repeats
                    )
        first = float(next(iter(found.values()))["screen_ms"] or 0)
        for kind, row in found.items():
            matched = bool(stand.screener.screen(files[kind]["copy"]).matches)
            ratio = float(row["screen_ms"] or 0) / first
            rows.append(row | {"screen_against_1_MP": ratio, "copy_found": "yes" if matched else "no"})
    yield Table(
        name="inputs",
        title="One file at a time, by size and format",
        rows=rows,
        plot=Plot("input", ("screen_ms", "screen_copy_ms"), by=("interface",)),
        notes=["One work and one other picture, resized and given grain. `screen copy` is the work's."],
    )
