"""The reference works that uploads are matched against: storing them, searching them and looking after them."""

from artunmasked.gallery.catalogue import Candidate
from artunmasked.gallery.checking import Damage, check
from artunmasked.gallery.copying import copy
from artunmasked.gallery.descriptions import Description, Encoder
from artunmasked.gallery.errors import GalleryError
from artunmasked.gallery.gallery import Gallery
from artunmasked.gallery.indexing import Outcome, index_works
from artunmasked.gallery.rebuilding import rebuild
from artunmasked_client import Work
from artunmasked_client.works import NewWork

__all__ = [
    "Candidate",
    "Damage",
    "Description",
    "Encoder",
    "Gallery",
    "GalleryError",
    "NewWork",
    "Outcome",
    "Work",
    "check",
    "copy",
    "index_works",
    "rebuild",
]
