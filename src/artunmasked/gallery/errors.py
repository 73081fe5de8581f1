"""What goes wrong with galleries."""

from artunmasked_client import ArtUnmaskedError, BusyError, NotFoundError


class GalleryError(ArtUnmaskedError):
    """A gallery cannot be opened, read or changed."""

    code = "gallery"


class OfflineError(GalleryError, BusyError):
    """The gallery's database does not answer. To a server's callers that is a reason to try again."""

    code = BusyError.code


class UnknownWorkError(GalleryError, NotFoundError):
    """The gallery has no such work."""

    code = NotFoundError.code


class BehindError(GalleryError):
    """Works have yet to be described by the encoder that is reading, and it is not at hand."""
