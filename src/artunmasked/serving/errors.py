"""What can go wrong in serving."""

from artunmasked_client import ArtUnmaskedError
from artunmasked_client.protocol import BAD_REQUEST


class ServeError(ArtUnmaskedError):
    """The server cannot start, or has died."""

    code = "serve"


class RequestError(ArtUnmaskedError):
    """A request is malformed."""

    code = BAD_REQUEST
