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


def _profile(space, connection, name, tag):
    header = bytearray(SRGB[:128])
    header[:4] = struct.pack(">I", 144 + len(tag))
    header[8:24] = b"\x02\x10\0\0prtr" + space + connection
    return bytes(header) + struct.pack(">I4sII", 1, name, 144, len(tag)) + tag


def linear_grey_profile():
    return _profile(b"GRAY", b"XYZ ", b"kTRC", b"curv" + bytes(8))


def black_ink_profile():
    """A press on which only the black ink shows."""
    identity = struct.pack(">9i", 65536, 0, 0, 0, 65536, 0, 0, 0, 65536)
    table = b"".join(bytes([255 - ink[3], 128, 128]) for ink in itertools.product((0, 255), repeat=4))
    ramp = bytes(range(256))
    return _profile(b"CMYK", b"Lab ", b"A2B0", b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + table + ramp * 3)
