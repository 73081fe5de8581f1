import pytest

from artunmasked import Screener
from artunmasked.evidence.examiner import Examiner
from artunmasked_client import GalleryWork
from artunmasked_client.inquiries import Inquirer


@pytest.fixture(scope="package")
def screener(bundle, gallery_path):
    with Screener(gallery_path, bundle) as opened:
        yield opened


@pytest.fixture(scope="package")
def networks(screener):
    return screener._networks


@pytest.fixture
def inquirer(bundle, networks):
    """Make what a screener with other options would be, without loading the networks again."""

    class Shared(Inquirer):
        def __init__(self, *, gallery=None, policy=bundle.manifest.policy, captioner=None):
            self._examiner = Examiner(bundle, networks, gallery, policy, {}, captioner)

        def _ask(self, inquiry):
            return self._examiner.answer(inquiry)

    return Shared


@pytest.fixture(scope="package")
def repainted(uploads, paintings):
    """An upload, and the work that it was painted from."""
    return uploads / "landscape-2-repainted.png", paintings / "landscape-studio/2.jpg"


@pytest.fixture(scope="package")
def dossier(screener, repainted):
    return screener.dossier(repainted[0], GalleryWork("landscape-studio/2.jpg"))
