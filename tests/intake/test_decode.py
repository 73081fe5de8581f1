"""Every way of storing a picture gives the picture."""

import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import pyvips
from PIL import Image, ImageOps

from artunmasked.intake import containers
from artunmasked.intake.decode import decode
from intake.pictures import FORMATS, distance, encode, encode_array, exif, picture

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_gives_the_picture(kind):
    decoded = decode(encode(picture(97, 65), kind))
    assert (decoded.width, decoded.height) == (97, 65)
    assert decoded.pixels.dtype == np.uint8
    assert decoded.pixels.flags.c_contiguous
    assert distance(decoded.pixels, picture(97, 65)) < 3.5


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "RGB", {"keep_rgb": True}),
        *[("JPEG", mode, {}) for mode in ("L", "CMYK")],
        *[("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGBA")],
        *[("TIFF", mode, {}) for mode in ("1", "L", "LA", "P", "RGBA", "CMYK", "YCbCr", "F", "I")],
        *[("TIFF", "RGB", {"compression": name}) for name in ("jpeg", "tiff_lzw", "tiff_adobe_deflate", "packbits")],
        ("TIFF", "1", {"compression": "group4"}),
        ("TIFF", "RGB", {"big_tiff": True}),
        *[("BMP", mode, {}) for mode in ("1", "L", "P")],
        *[(kind, "L", {}) for kind in ("GIF", "HEIF", "AVIF")],
    ],
)
def test_colour_modes_and_codings(kind, mode, options):
    image = picture().convert(mode)
    assert distance(decode(encode(image, kind, **options)).pixels, image.convert("RGB")) < 2.5


def test_ycck_jpeg():
    inks = np.asarray(picture().convert("CMYK"))
    # YCCK stores the luma and chroma of the inverted inks. Pillow inverts all four channels as it writes.
    luma_chroma = np.asarray(Image.fromarray(inks[..., :3]).convert("YCbCr"))
    stored = Image.frombytes("CMYK", (96, 64), np.dstack([255 - luma_chroma, inks[..., 3]]).tobytes())
    data = bytearray(encode(stored, "JPEG"))
    data[data.index(b"Adobe") + 11] = 2
    assert distance(decode(bytes(data)).pixels, picture()) < 2


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize(
    ("suffix", "options"), [(".png", {}), (".png", {"interlace": True}), (".tif", {}), (".tif", {"tile": True})]
)
def test_sixteen_bits_are_scaled_not_clipped(grey, suffix, options):
    image = picture().convert("L" if grey else "RGB")
    data = encode_array(np.asarray(image).astype(np.uint16) * 257, suffix, "grey16" if grey else "rgb16", **options)
    assert distance(decode(data).pixels, image.convert("RGB")) == 0


@pytest.mark.parametrize("white", [1, 255, 65_535])
def test_float_tiff_in_each_usual_range(white):
    grey = picture().convert("L")
    samples = np.asarray(grey, dtype=np.float32) / 255 * white
    samples[0, :2] = np.nan, np.inf
    pixels = decode(encode(Image.fromarray(samples), "TIFF")).pixels
    assert distance(pixels[1:], np.asarray(grey.convert("RGB"))[1:]) == 0
    assert pixels[0, :2, 0].tolist() == [0, 255]


def test_float_colour_tiff():
    data = encode_array(np.asarray(picture(), dtype=np.float32) / 255, ".tif", "srgb")
    assert distance(decode(data).pixels, picture()) == 0


def test_lab_tiff():
    deep = pyvips.Image.new_from_array(np.asarray(picture()), interpretation="srgb").colourspace("labs")
    assert distance(decode(deep.tiffsave_buffer()).pixels, picture()) < 4  # libvips's white is D65, TIFF's D50
    assert distance(decode(encode(picture().convert("LAB"), "TIFF")).pixels, picture()) < 1.5


def test_a_spare_tiff_channel_is_not_transparency():
    image = picture()
    image.putalpha(0)
    data = bytearray(encode(image, "TIFF"))
    containers.tiff_tags(data)[containers.Tag.EXTRA_SAMPLES][0] = 0
    assert distance(decode(bytes(data)).pixels, picture()) == 0


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "MPO"])
def test_several_frames_give_the_first(kind):
    data = encode(picture(), kind, save_all=True, append_images=[picture(seed=1)])
    assert distance(decode(data).pixels, picture()) < 3.5


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
def test_orientation_is_applied_once(kind, orientation):
    tagged = picture()
    tagged.info["exif"] = exif(orientation)
    upright = ImageOps.exif_transpose(tagged)
    decoded = decode(encode(picture(), kind, exif=exif(orientation)))
    assert (decoded.width, decoded.height) == upright.size
    assert distance(decoded.pixels, upright) < 3


def test_png_orientation_after_the_pixels():
    data = encode(picture(), "PNG", exif=exif(6))
    start = data.index(b"eXIf") - 4
    end = start + 12 + struct.unpack_from(">I", data, start)[0]
    moved = data[:start] + data[end:-12] + data[start:end] + data[-12:]
    assert distance(decode(moved).pixels, picture().rotate(-90, expand=True)) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("tags", [b"Exif\0\0junk", exif(6)[:18], exif(0), exif(99), b"Exif\0\0II*\0\xff\xff\xff\x7f"])
def test_damaged_exif_is_ignored(kind, tags):
    assert distance(decode(encode(picture(), kind, exif=tags)).pixels, picture()) < 3


@pytest.mark.parametrize("kind", FORMATS)
def test_bytes_after_the_image_are_ignored(kind):
    data = encode(picture(), kind)
    assert distance(decode(data + b"appended by some editor" * 3).pixels, decode(data).pixels) == 0


@pytest.mark.parametrize("size", [(1, 1), (1, 50), (50, 1)])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_tiny_images(size, mode):
    image = picture(*size).convert(mode)
    if mode == "RGBA":
        image.putalpha(254)
    assert distance(decode(encode(image, "PNG")).pixels, image.convert("RGB")) <= 1


def test_a_jpeg_that_really_is_mid_grey():
    assert (decode(encode(Image.new("RGB", (64, 64), (128, 128, 128)), "JPEG")).pixels == 128).all()


def test_threads_do_not_disturb_each_other():
    files = [encode(picture(seed=seed), kind) for seed, kind in enumerate(FORMATS)]
    alone = [decode(data).pixels for data in files]
    with ThreadPoolExecutor(4) as pool:
        for index, decoded in enumerate(pool.map(decode, files * 5)):
            assert np.array_equal(decoded.pixels, alone[index % len(files)])
