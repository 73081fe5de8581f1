import numpy as np
import pytest

from artunmasked.intake import views
from intake.pictures import distance, picture


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize("size", [(31, 29), (31, 700)])
def test_resize_does_not_alias_even_when_the_other_side_grows(size):
    stripes = np.zeros((300, 600, 3), np.uint8)
    stripes[:, ::2] = 255
    resized = views.resize(stripes, *size)
    assert resized.shape == (size[1], size[0], 3)
    assert np.abs(resized - 127.5).max() < 10


def test_overview_keeps_the_picture_and_its_proportions():
    assert distance(views.overview(np.asarray(picture(1024, 768))), picture(512, 384)) < 1


def test_overview_never_enlarges():
    assert np.array_equal(views.overview(noise(40, 30)), noise(40, 30))


@pytest.mark.parametrize("shape", [(18_500, 400), (1, 50_000), (50_000, 1)])
def test_overview_of_a_strip_is_bounded(shape):
    height, width, _ = views.overview(np.zeros((*shape, 3), np.uint8)).shape
    assert 1 <= min(height, width) <= max(height, width) <= views.OVERVIEW_MAX_SIDE
    assert height * width < views.OVERVIEW_AREA * 1.02


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (200, 30, 90)])
def test_one_colour_is_blank_even_with_noise(colour):
    grain = np.random.default_rng(0).integers(-4, 5, (384, 512, 3))
    assert views.is_blank(np.clip(grain + colour, 0, 255).astype(np.uint8))


def test_one_faint_stroke_is_not_blank():
    page = np.full((384, 512, 3), 255, np.uint8)
    page[100, 100:160] = 215
    assert not views.is_blank(page)


def test_tiles_are_native_pixels_on_the_codec_grid_and_do_not_overlap():
    rows, columns = np.indices((250, 211))
    pixels = np.dstack([rows, columns, noise(250, 211)[..., 0]]).astype(np.uint8)
    tiles = views.tiles(pixels, 64, 100)
    covered = np.zeros((250, 211), int)
    for tile in tiles:
        top, left = map(int, tile[0, 0, :2])
        assert top % 16 == left % 16 == 0
        assert np.array_equal(tile, pixels[top : top + 64, left : left + 64])
        covered[top : top + 64, left : left + 64] += 1
    assert len(tiles) == 9
    assert covered.max() == 1


def test_the_most_detailed_tile_comes_first():
    pixels = np.full((192, 192, 3), 128, np.uint8)
    pixels[128:, :64] = noise(64, 64)
    tiles = views.tiles(pixels, 64, 2)
    assert tiles.shape == (2, 64, 64, 3)
    assert np.array_equal(tiles[0], noise(64, 64))


@pytest.mark.parametrize("shape", [(1, 1), (10, 70), (70, 10)])
def test_a_small_image_is_padded_to_one_tile(shape):
    (tile,) = views.tiles(noise(*shape), 64, 4)
    assert tile.shape == (64, 64, 3)
    assert np.array_equal(tile[: shape[0], : shape[1]], noise(*shape)[:64, :64])


def test_a_large_overview_with_odd_sides_is_the_same_picture():
    assert distance(views.overview(np.asarray(picture(2201, 1651))), picture(512, 384)) < 1
