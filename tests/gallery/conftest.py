import sqlite3
from contextlib import closing

import pytest

from artunmasked.gallery import Gallery
from artunmasked.gallery.vectors import EXACT_UP_TO
from gallery.toy import add, work


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my gallery?#%"


@pytest.fixture
def exact_up_to():
    return EXACT_UP_TO


@pytest.fixture
def gallery(folder, exact_up_to):
    """The works w000 to w004, by ann."""
    with Gallery.open(folder, fingerprint="toy", create=True, exact_up_to=exact_up_to) as opened:
        add(opened, *map(work, range(5)))
        yield opened


@pytest.fixture
def sql(folder):
    """Run a statement behind the gallery's back."""

    def run(statement):
        with closing(sqlite3.connect(folder / "gallery.sqlite")) as connection, connection:
            return connection.execute(statement).fetchall()

    return run
