"""Large images are reduced alike in every format."""

import numpy as np
import pytest
import pyvips
from PIL import Image

from artunmasked.intake import decode as decoding
from artunmasked.intake import interlace, readers
from artunmasked.intake.decode import decode, reduction
from intake.pictures import FORMATS, distance, encode, encode_array, exif, picture


@pytest.fixture
def small_limits(monkeypatch):
    """Send small images down the path of large ones: 403 x 301 is reduced by 4, in several bands."""
    monkeypatch.setattr(decoding, "NATIVE_PIXELS", 10_000)
    monkeypatch.setattr(decoding, "MIN_SHORT_SIDE", 8)
    monkeypatch.setattr(decoding, "_BAND_PIXELS", 3_000)
    monkeypatch.setattr(readers, "_MAX_INTERLACED_BYTES", 0)


@pytest.mark.parametrize(
    ("size", "factor"),
    [
        ((2048, 2048), 1),
        ((2250, 2000), 1),
        ((2251, 2000), 2),
        ((4000, 3000), 2),
        ((20_000, 11_000), 8),
        ((800, 37_000), 2),
        ((300, 60_000), 1),
        ((270, 1_000_000), 4),
    ],
)
def test_reduction(size, factor):
    assert reduction(*size) == reduction(*size[::-1]) == factor


def test_a_camera_photo_is_halved_and_turned():
    image = picture(2600, 1800)
    decoded = decode(encode(image, "JPEG", exif=exif(6)))
    assert (decoded.width, decoded.height) == (1800, 2600)
    assert distance(decoded.pixels, image.reduce(2).rotate(-90, expand=True)) < 1


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_is_reduced_alike(small_limits, kind):
    image = picture(403, 301)
    decoded = decode(encode(image, kind))
    assert (decoded.width, decoded.height) == (403, 301)
    assert distance(decoded.pixels, image.reduce(4, (0, 0, 400, 300))) < 3


def test_jpeg_past_the_reach_of_dct_scaling(small_limits):
    image = picture(1605, 1203)
    assert distance(decode(encode(image, "JPEG")).pixels, image.reduce(16, (0, 0, 1600, 1200))) < 1


@pytest.mark.parametrize(("kind", "options"), [("PNG", {}), ("WEBP", {"lossless": True, "exact": True})])
def test_hidden_colours_do_not_bleed_into_the_average(small_limits, kind, options):
    stripes = np.zeros((300, 400, 4), np.uint8)
    stripes[:, ::2], stripes[:, 1::2] = (0, 0, 0, 255), (255, 0, 0, 0)
    assert np.abs(decode(encode(Image.fromarray(stripes), kind, **options)).pixels - 127.5).max() < 2


def test_a_large_interlaced_png_is_streamed(small_limits):
    image = picture(403, 301)
    data = encode_array(np.asarray(image), ".png", "srgb", interlace=True)
    assert distance(decode(data).pixels, image.reduce(4, (0, 0, 400, 300))) < 1


@pytest.mark.parametrize("size", [(1, 2), (5, 7), (131, 90)])
@pytest.mark.parametrize("options", [{}, {"bitdepth": 16}, {"palette": True, "bitdepth": 2}])
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_odd_rows_of_an_interlaced_png(size, options, channels):
    noise = np.random.default_rng(0).integers(0, 256, (size[1], size[0], channels), np.uint8)
    data = encode_array(noise, ".png", "b-w" if channels == 2 else "srgb", interlace=True, **options)
    half = pyvips.Image.pngload_buffer(b"".join(interlace.odd_rows(data)), fail_on="error")
    assert half.write_to_memory()[:] == pyvips.Image.pngload_buffer(data).numpy()[1::2].tobytes()
