"""Bad files get an error that names the cause, and nothing else happens."""

import random
import struct

import numpy as np
import pytest
from PIL import Image, ImageFile

from artunmasked.intake import containers
from artunmasked.intake.decode import decode
from artunmasked_client import ImageError
from artunmasked_client.uploads import MAX_BYTES
from intake.pictures import FORMATS, SRGB, encode, encode_array, exif, picture, refusal

pytestmark = pytest.mark.filterwarnings("error")
VARIANTS = [
    *[(kind, {}) for kind in FORMATS],
    ("JPEG", {"progressive": True, "exif": exif(6), "icc_profile": SRGB}),
    ("TIFF", {"compression": "tiff_lzw"}),
    *[(kind, {"save_all": True, "append_images": [picture(seed=1)]}) for kind in ("GIF", "PNG", "WEBP", "AVIF")],
]


def test_empty_and_oversized_files():
    assert refusal(b"").code == "empty"
    assert refusal(bytes(MAX_BYTES + 1)).code == "too_large"


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"%PDF-1.7\n", "PDF"),
        (encode(picture(), "EPS"), "PostScript"),
        (b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>', "SVG"),
        (b"<!DOCTYPE html><title>404</title>", "HTML"),
        (b"\0\0\0\x14ftypisom\0\0\0\0mp41", "video"),
        (encode(picture(), "PPM"), "not an image"),
        (b"BMW owners' club, minutes of the meeting", "not an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_named(data, named):
    error = refusal(data)
    assert error.code == "not_an_image"
    assert named in error.message


@pytest.mark.parametrize(("kind", "options"), VARIANTS)
def test_cut_short_files(kind, options, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as a host application might
    data = encode(picture(), kind, **options)
    for length in (40, len(data) // 4, len(data) // 2, len(data) * 9 // 10, len(data) - 3):
        assert refusal(data[:length]).code == "truncated", length


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_cut_jpeg_with_its_end_marker_restored(mode):
    data = encode(picture(200, 200).convert(mode), "JPEG")
    assert refusal(data[: len(data) // 2] + b"\xff\xd9").code == "truncated"


@pytest.mark.parametrize(("kind", "options"), [("PNG", {}), ("TIFF", {"compression": "tiff_adobe_deflate"})])
def test_damaged_pixels(kind, options):
    data = bytearray(encode(picture(), kind, **options))
    data[len(data) // 3 : len(data) // 2] = b"\xff" * (len(data) // 2 - len(data) // 3)
    error = refusal(bytes(data))
    assert error.code == "corrupt"
    assert kind in error.message


def test_a_tiff_of_endless_channels():
    assert refusal(encode_array(np.zeros((4, 4, 500), np.uint8), ".tif", "multiband")).code == "corrupt"


def test_a_jpeg_of_endless_scans():
    data = encode(picture(), "JPEG", progressive=True)
    assert refusal(data[:-2] + data[data.rindex(b"\xff\xda") : -2] * 300 + data[-2:]).code == "corrupt"


@pytest.mark.parametrize("side", [17_000, 65_535])
@pytest.mark.parametrize(
    ("kind", "landmark", "offset", "layout"),
    [
        ("JPEG", b"\xff\xc0", 5, ">HH"),
        ("PNG", b"IHDR", 4, ">II"),
        ("GIF", b"GIF", 6, "<HH"),
        ("BMP", b"BM", 18, "<II"),
        ("AVIF", b"ispe", 8, ">II"),
        ("HEIF", b"ispe", 8, ">II"),
    ],
)
def test_too_many_pixels_is_told_from_the_header(kind, landmark, offset, layout, side):
    data = bytearray(encode(picture(), kind))
    struct.pack_into(layout, data, data.index(landmark) + offset, side, side)
    error = refusal(bytes(data))
    assert error.code == "too_many_pixels"
    assert f"{side:,} x {side:,}" in error.message


def test_a_side_past_the_limit():
    data = bytearray(encode(picture(), "TIFF"))
    containers.tiff_tags(data)[containers.Tag.WIDTH][0] = 1_000_001
    assert refusal(bytes(data)).code == "too_many_pixels"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "GIF"])
def test_a_hosts_pillow_limit_neither_applies_nor_changes(kind, monkeypatch):
    data = encode(picture(), kind, disposal=2)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert decode(data).width == 96
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize(("kind", "options"), VARIANTS)
def test_mutated_files_decode_or_are_refused_in_silence(kind, options, capfd, recwarn):
    original = encode(picture(), kind, **options)
    chance = random.Random(0)
    refused = 0
    for _ in range(60):
        data = bytearray(original)
        for _ in range(chance.randint(1, 4)):
            # Headers are where damage does the most.
            data[chance.randrange(chance.choice([min(300, len(data)), len(data)]))] = chance.randrange(256)
        if chance.random() < 0.2:
            del data[chance.randrange(len(data)) :]
        try:
            assert decode(bytes(data)).pixels.shape[2] == 3
        except ImageError:
            refused += 1
    assert refused
    assert capfd.readouterr() == ("", "")
    assert not recwarn
