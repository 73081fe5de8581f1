"""Images and colour profiles that the intake tests make for themselves."""

import io
import itertools
import struct

import numpy as np
import pillow_heif
import pytest
import pyvips
from PIL import Image, ImageCms

from artunmasked.intake.decode import decode
from artunmasked_client import ImageError

FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP"]
_OPTIONS = {
    "JPEG": {"quality": 95},
    "WEBP": {"quality": 95, "method": 0},
    "AVIF": {"quality": 90, "speed": 10},
    "HEIF": {"quality": 90, "enc_params": {"preset": "ultrafast"}},
}
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RED_GREEN_SWAPPED = SRGB.replace(b"rXYZ", b"????").replace(b"gXYZ", b"rXYZ").replace(b"????", b"gXYZ")

pillow_heif.register_heif_opener()


def picture(width=96, height=64, seed=0):
    """Smooth colour with no symmetry, which lossy formats keep well."""
    corners = np.random.default_rng(seed).integers(30, 226, (3, 3, 3), dtype=np.uint8)
    return Image.fromarray(corners).resize((width, height), Image.Resampling.BILINEAR)


def encode(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **{**_OPTIONS.get(kind, {}), **options})
    return file.getvalue()


def encode_array(array, suffix, interpretation, **options):
    """Write what Pillow cannot: 16-bit colour, float colour, interlacing, tiles."""
    return pyvips.Image.new_from_array(array, interpretation=interpretation).write_to_buffer(suffix, **options)


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags.tobytes()


def distance(first, second):
    """The mean difference, in levels, between two images of one shape."""
    first, second = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    assert first.shape == second.shape
    return np.abs(first - second).mean()


def refusal(data):
    with pytest.raises(ImageError) as caught:
        decode(data)
    return caught.value


def _profile(space, connection, tags):
    start = 132 + 12 * len(tags)
    table, content = struct.pack(">I", len(tags)), b""
    for name, tag in tags.items():
        table += struct.pack(">4sII", name, start + len(content), len(tag))
        content += tag
    header = bytearray(SRGB[:128])
    header[:4] = struct.pack(">I", start + len(content))
    header[8:24] = b"\x02\x10\0\0prtr" + space + connection
    return bytes(header) + table + content


def wide_gamut_profile(blue_gamma=2.2):
    """Adobe RGB's primaries and plain gamma curves."""
    primaries = {b"r": (0.6097, 0.3111, 0.0195), b"g": (0.2053, 0.6257, 0.0609), b"b": (0.1492, 0.0632, 0.7446)}
    tags = {}
    for name, xyz in primaries.items():
        tags[name + b"XYZ"] = struct.pack(">4s4x3i", b"XYZ ", *(round(value * 65536) for value in xyz))
        tags[name + b"TRC"] = struct.pack(">4s4xIH2x", b"curv", 1, round((blue_gamma if name == b"b" else 2.2) * 256))
    return _profile(b"RGB ", b"XYZ ", tags)


def linear_grey_profile():
    return _profile(b"GRAY", b"XYZ ", {b"kTRC": b"curv" + bytes(8)})


def black_ink_profile():
    """A press on which only the black ink shows."""
    identity = struct.pack(">9i", 65536, 0, 0, 0, 65536, 0, 0, 0, 65536)
    table = b"".join(bytes([255 - ink[3], 128, 128]) for ink in itertools.product((0, 255), repeat=4))
    ramp = bytes(range(256))
    return _profile(b"CMYK", b"Lab ", {b"A2B0": b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + table + ramp * 3})
