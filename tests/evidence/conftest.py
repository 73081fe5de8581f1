import pytest

from artunmasked import Screener


@pytest.fixture(scope="package")
def screener(bundle, gallery_path):
    with Screener(gallery_path, bundle) as opened:
        yield opened


@pytest.fixture(scope="package")
def repainted(uploads, paintings):
    """An upload, and the work that it was painted from."""
    return uploads / "landscape-2-repainted.png", paintings / "landscape-studio/2.jpg"


@pytest.fixture(scope="package")
def dossier(screener, repainted):
    from artunmasked_client import GalleryWork

    return screener.dossier(repainted[0], GalleryWork("landscape-studio/2.jpg"))
