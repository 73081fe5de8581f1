"""Colour profiles and transparency."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, PngImagePlugin

from artunmasked.intake.decode import decode
from intake import pictures
from intake.pictures import distance, encode, encode_array, picture

pytestmark = pytest.mark.filterwarnings("error")
WITH_PROFILES = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"]


def drawing(ink, hidden=(0, 0, 0)):
    image = Image.new("RGBA", (96, 64), (*hidden, 0))
    ImageDraw.Draw(image).line([(8, 8), (80, 20), (20, 56), (88, 50)], fill=(*ink, 255), width=4)
    return image


def laid_on(background, image):
    return Image.alpha_composite(Image.new("RGBA", image.size, background), image).convert("RGB")


@pytest.mark.parametrize("kind", WITH_PROFILES)
def test_rgb_profile_is_converted(kind):
    data = encode(picture(), kind, icc_profile=pictures.RED_GREEN_SWAPPED)
    assert distance(decode(data).pixels, np.asarray(picture())[..., [1, 0, 2]]) < 3


@pytest.mark.parametrize(("blue_gamma", "tolerance"), [(2.2, 0.5), (1.0, 0.05)])
def test_wide_gamut_agrees_with_littlecms_whether_or_not_one_curve_describes_it(blue_gamma, tolerance):
    profile = pictures.wide_gamut_profile(blue_gamma)
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8))
    wanted = ImageCms.profileToProfile(image, io.BytesIO(profile), io.BytesIO(pictures.SRGB))
    assert distance(wanted, image) > 5
    assert distance(decode(encode(image, "PNG", icc_profile=profile)).pixels, wanted) <= tolerance


def test_srgb_profile_changes_nothing():
    assert distance(decode(encode(picture(), "PNG", icc_profile=pictures.SRGB)).pixels, picture()) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_grey_profile_is_converted(kind):
    data = encode(Image.new("L", (16, 16), 55), kind, icc_profile=pictures.linear_grey_profile())
    assert np.abs(decode(data).pixels - 128.0).max() <= 1  # 21.6% of the light is sRGB's 128


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_profile_is_converted(kind):
    data = encode(Image.new("CMYK", (16, 16), (255, 0, 0, 128)), kind, icc_profile=pictures.black_ink_profile())
    assert np.abs(decode(data).pixels - 118.0).max() <= 3  # L* = 50, and no cyan


@pytest.mark.parametrize("kind", WITH_PROFILES)
@pytest.mark.parametrize(
    "profile", [b"junk" * 50, pictures.SRGB[:200], pictures.black_ink_profile()], ids=["junk", "cut", "other space"]
)
def test_unusable_profile_is_ignored(kind, profile):
    assert distance(decode(encode(picture(), kind, icc_profile=profile)).pixels, picture()) < 3


def test_png_with_long_and_many_texts():
    texts = PngImagePlugin.PngInfo()
    texts.add_text("workflow", "node " * 600_000, zip=True)
    for number in range(80):
        texts.add_text(f"note {number}", "text")
    assert distance(decode(encode(picture(), "PNG", pnginfo=texts)).pixels, picture()) == 0


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF"])
@pytest.mark.parametrize(("ink", "background"), [(0, "white"), (190, "white"), (240, "black"), (255, "black")])
def test_strokes_on_transparency_stay_visible(kind, ink, background):
    image = drawing((ink,) * 3, hidden=(90, 90, 90))
    assert distance(decode(encode(image, kind)).pixels, laid_on(background, image)) < 2


@pytest.mark.parametrize("ink", [(0, 0, 0), (255, 255, 255)])
def test_hidden_colours_never_count(ink):
    plain = np.array(drawing(ink))
    noisy = np.where(plain[..., 3:] == 0, np.random.default_rng(0).integers(0, 256, plain.shape, np.uint8), plain)
    noisy[..., 3] = plain[..., 3]
    first, second = (decode(encode(Image.fromarray(array), "PNG")).pixels for array in (plain, noisy))
    assert np.array_equal(first, second)


def test_white_paper_with_clear_margins_stays_on_white():
    image = Image.new("RGBA", (120, 90))
    image.paste(laid_on("white", drawing((0, 0, 0))), (12, 12))
    assert distance(decode(encode(image, "PNG")).pixels, laid_on("white", image)) == 0


def test_nothing_but_transparency_is_white():
    image = picture()
    image.putalpha(0)
    assert (decode(encode(image, "PNG")).pixels == 255).all()


def test_partial_alpha_in_each_form():
    image = picture()
    image.putalpha(picture(seed=1).convert("L"))
    deep = np.asarray(image).astype(np.uint16) * 257
    swapped = Image.fromarray(np.asarray(image)[..., [1, 0, 2, 3]])
    for data in (
        encode(image, "PNG"),
        encode(swapped, "PNG", icc_profile=pictures.RED_GREEN_SWAPPED),
        encode_array(deep, ".png", "rgb16"),
        encode_array(np.asarray(image), ".tif", "srgb", premultiply=True),
    ):
        assert distance(decode(data).pixels, laid_on("white", image)) < 1


@pytest.mark.parametrize(("mode", "key"), [("RGB", (9, 9, 9)), ("L", 9)])
def test_png_colour_key(mode, key):
    image = drawing((100, 100, 100), hidden=(9, 9, 9))
    assert distance(decode(encode(image.convert(mode), "PNG", transparency=key)).pixels, laid_on("white", image)) == 0
