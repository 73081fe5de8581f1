"""What can go wrong in serving."""

from artunmasked_client import ArtUnmaskedError, BusyError


class ServeError(ArtUnmaskedError):
    """The server cannot start, or has died."""

    code = "serve"


class CrashError(ArtUnmaskedError):
    """A call has twice taken a worker down, and is not tried again."""

    code = "crashed"


class DeferredError(BusyError):
    """To the caller it is `busy`. It is counted apart, since it is no sign of overload."""
