import hashlib

import numpy as np
import pytest
from PIL import Image

from artunmasked.bundle import Geometry
from artunmasked.intake.prepare import prepare
from artunmasked_client import ImageError
from intake.pictures import distance, encode, exif, picture

GEOMETRY = Geometry(square=56, tile=64, max_tiles=3)


def test_an_upload_becomes_upright_views():
    data = encode(picture(800, 600), "JPEG", exif=exif(6))
    prepared = prepare(data, GEOMETRY)
    assert prepared.sha256 == hashlib.sha256(data).hexdigest()
    assert (prepared.width, prepared.height, prepared.blank) == (600, 800, False)
    assert distance(prepared.overview, picture(512, 384).rotate(-90, expand=True)) < 2
    assert distance(prepared.square, picture(56, 56).rotate(-90)) < 2
    assert prepared.tiles.shape == (3, 64, 64, 3)


def test_lossless_copies_give_the_same_views():
    first, second = (prepare(encode(picture(300, 200), kind), GEOMETRY) for kind in ("PNG", "BMP"))
    assert first.sha256 != second.sha256
    assert np.array_equal(first.square, second.square)
    assert np.array_equal(first.tiles, second.tiles)


@pytest.mark.parametrize("size", [(1, 1), (300, 200)])
def test_a_transparent_image_is_blank(size):
    assert prepare(encode(Image.new("RGBA", size), "PNG"), GEOMETRY).blank


def test_a_bad_file_raises():
    with pytest.raises(ImageError, match="not an image"):
        prepare(b"plain text", GEOMETRY)
