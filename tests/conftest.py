"""The real bundle, and a small gallery of pictures that the project paints itself."""

import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep each folder in one process, so that its servers and bundles are made once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session")
def bundle():
    """The bundle in ARTUNMASKED_BUNDLE, or else the default one, built if need be."""
    from artunmasked.default_bundle import find_bundle

    return find_bundle(os.environ.get("ARTUNMASKED_BUNDLE"))


@pytest.fixture(scope="session")
def postgresql():
    from postgresql import Postgresql, programs

    if programs() is None:
        pytest.skip("needs PostgreSQL's server programs")
    with Postgresql() as running:
        yield running


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    from artunmasked.demo.samples import write_samples

    folder = tmp_path_factory.mktemp("samples")
    write_samples(folder)
    return folder


@pytest.fixture(scope="session")
def paintings(samples):
    """A folder of <artist>/<n>.jpg."""
    return samples / "paintings"


@pytest.fixture(scope="session")
def uploads(samples):
    """A folder of uploads, each named for what it is."""
    return samples / "uploads"


@pytest.fixture(scope="session")
def gallery_path(tmp_path_factory, bundle, paintings):
    """The paintings, indexed. Tests must not change it."""
    from artunmasked import load_encoder
    from artunmasked.gallery import Gallery, NewWork, index_works

    path = tmp_path_factory.mktemp("indexed") / "gallery"
    files = sorted(paintings.glob("*/*"))
    works = [NewWork(file.relative_to(paintings).as_posix(), file.parent.name, file) for file in files]
    with Gallery.open(path, fingerprint=bundle.manifest.fingerprint, create=True) as gallery:
        list(index_works(gallery, load_encoder(bundle), works))
        assert gallery.count() == len(files)
    return path


@pytest.fixture(scope="session")
def studios(tmp_path_factory, bundle):
    """Artists with styles of their own: `gallery`, which tests must not change, and `portfolios/<artist>/`."""
    from studios import write_studios

    folder = tmp_path_factory.mktemp("studios")
    write_studios(folder, bundle)
    return folder
