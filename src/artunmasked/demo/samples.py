"""A few reference works, and uploads that do and do not derive from them."""

from pathlib import Path

from PIL import Image

from artunmasked.demo.painter import paint, repaint

_WORKS_EACH = 3


def write_samples(folder: Path) -> None:
    """Write `paintings/<artist>/<n>.jpg`, and `uploads/` with each file named for what it is."""
    works = [paint(seed) for seed in range(100, 100 + 2 * _WORKS_EACH)]
    files = {
        f"paintings/{'abstract-studio' if index % 2 else 'landscape-studio'}/{index // 2 + 1}.jpg": Image.fromarray(
            work
        )
        for index, work in enumerate(works)
    }
    files |= {
        "uploads/landscape-1-resized.jpg": Image.fromarray(works[0]).resize((400, 300)),
        "uploads/abstract-1-cropped.webp": Image.fromarray(works[1][40:420, 110:]),
        "uploads/landscape-2-repainted.png": Image.fromarray(repaint(works[2], seed=0)),
        "uploads/new-landscape.jpg": Image.fromarray(paint(200)),
        "uploads/new-abstract.jpg": Image.fromarray(paint(201)),
    }
    for name, image in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(folder / name, quality=85)
