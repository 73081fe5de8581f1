"""What goes wrong with galleries."""

from artunmasked_client import ArtUnmaskedError


class GalleryError(ArtUnmaskedError):
    """A gallery cannot be opened, read or changed."""

    code = "gallery"
