"""What can go wrong in serving."""

from artunmasked_client import ArtUnmaskedError


class ServeError(ArtUnmaskedError):
    """The server cannot start, or has died."""

    code = "serve"
