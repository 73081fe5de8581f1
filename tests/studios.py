"""Artists who each draw one kind of mark in their own colours, and never the same picture twice."""

import io
import zlib
from functools import cache

import cv2
import numpy as np
from PIL import Image

from artunmasked import load_encoder
from artunmasked.gallery import Gallery, NewWork, index_works

SIDE = 192
WORKS = {"dots": 5, "hatching": 5, "blocks": 5, "rings": 2}  # in the gallery
STRANGER = "clouds"
PORTFOLIO = 4

_encoder = cache(load_encoder)


def picture(artist, number):
    rng = np.random.default_rng([zlib.crc32(artist.encode()), number])
    ground = {"dots": (235, 215, 120), "hatching": (240, 238, 230), "blocks": (40, 40, 50), "rings": (30, 90, 160)}
    if artist == STRANGER:
        canvas = sum(cv2.resize(rng.normal(0, 150 / cells**0.8, (cells, cells)), (SIDE, SIDE)) for cells in (4, 16, 64))
        canvas = (canvas[..., None] + (150, 120, 110)).clip(0, 255).astype(np.uint8)
    else:
        canvas = np.full((SIDE, SIDE, 3), ground[artist], np.uint8)
    for _ in range({"dots": 500, "hatching": 40, "blocks": 14, "rings": 12}.get(artist, 0)):
        x, y, size = *rng.integers(SIDE, size=2).tolist(), int(rng.integers(15, 60))
        if artist == "dots":
            cv2.circle(canvas, (x, y), size // 12, rng.integers(0, (255, 160, 90)).tolist(), -1, cv2.LINE_AA)
        elif artist == "hatching":
            for step in range(0, size, 4):
                cv2.line(canvas, (x + step, y), (x + step - 20, y + size), (40, 30, 30), 1, cv2.LINE_AA)
        elif artist == "blocks":
            cv2.rectangle(canvas, (x, y), (x - size, y + 2 * size), (255 * rng.integers(2, size=3)).tolist(), -1)
        else:
            for radius in range(3, size, 7):
                cv2.circle(canvas, (x, y), radius, (220, 240, 255), 2, cv2.LINE_AA)
    buffer = io.BytesIO()
    Image.fromarray(canvas).save(buffer, "PNG")
    return buffer.getvalue()


def enrol(path, bundle, works, **options):
    with Gallery.open(path, create=True) as gallery:
        assert not [
            outcome for outcome in index_works(gallery, _encoder(bundle.folder), works, **options) if outcome.error
        ]


def works_of(artist, count):
    return [NewWork(f"{artist}/{number}", artist, picture(artist, number)) for number in range(count)]


def write_studios(folder, bundle):
    enrol(folder / "gallery", bundle, [work for artist, count in WORKS.items() for work in works_of(artist, count)])
    for artist in (*WORKS, STRANGER):
        (portfolio := folder / "portfolios" / artist).mkdir(parents=True)
        for number in range(PORTFOLIO):
            (portfolio / f"{number}.png").write_bytes(picture(artist, 100 + number))


def portfolio(folder, artist):
    return sorted((folder / "portfolios" / artist).iterdir())
