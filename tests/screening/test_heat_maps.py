import pytest

from artunmasked import Screener
from artunmasked_client.results import HeatMap


@pytest.fixture(scope="module")
def screener(bundle, gallery_path):
    with Screener(gallery_path, bundle) as screener:
        yield screener


@pytest.mark.parametrize("name", ["uploads/*-cropped.*", "uploads/*-repainted.*", "paintings/landscape-studio/1.jpg"])
def test_a_match_has_a_heat_map_only_on_request(screener, samples, name):
    (upload,) = samples.glob(name)
    plain, mapped = screener.screen(upload), screener.screen(upload, heat_maps=True)
    assert list(screener.screen_many([upload], heat_maps=True)) == [mapped]
    assert (plain.verdict, plain.matches[0].heat_map) == (mapped.verdict, None)
    assert isinstance(mapped.matches[0].heat_map, HeatMap)
