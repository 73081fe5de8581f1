"""What can go wrong in serving."""

from artunmasked_client import ArtUnmaskedError


class ServeError(ArtUnmaskedError):
    """The server cannot start, or has died."""

    code = "serve"


class CrashError(ArtUnmaskedError):
    """A call has twice taken a worker down, and is not tried again."""

    code = "crashed"
