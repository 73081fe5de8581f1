"""The errors that ArtUnmasked raises, in process and through a server."""


class ArtUnmaskedError(Exception):
    """The root of all our errors. The message names the cause and the next step."""

    code = "internal"
    request_id: str | None = None  # of the call to a server that failed, as that server logs it


class ImageError(ArtUnmaskedError):
    """One image cannot be screened, and trying again will not help.

    `code` is `unreadable`, `empty`, `not_an_image`, `truncated`, `corrupt`, `too_large` or `too_many_pixels`.
    Attribution also refuses one that is `blank`.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class RequestError(ArtUnmaskedError):
    """A request is malformed or past a limit, as against a well-formed one that holds a bad image."""

    code = "bad_request"


class NotFoundError(ArtUnmaskedError):
    """There is no such work, artist, clearance or case."""

    code = "not_found"


class ConflictError(ArtUnmaskedError):
    """A change contradicts what is stored, as when an id is taken by another image."""

    code = "conflict"


class AccessError(ArtUnmaskedError):
    """A call needs a token, and had none that the server knows."""

    code = "unauthorised"


class ForbiddenError(AccessError):
    """A call would write, and its token does not allow that."""

    code = "forbidden"


class ServerError(ArtUnmaskedError):
    """A call to a server failed, through no fault of the image. `code` is the server's, when it gave one."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class UnreachableError(ServerError):
    """No ArtUnmasked server answers at the address. It is not `retryable` if some other server does."""

    code = "unreachable"

    def __init__(self, message: str, *, retryable: bool = True) -> None:
        super().__init__(message)
        self.retryable = retryable


class BusyError(ServerError):
    """The server has as many uploads waiting as it allows."""

    code = "busy"


class DeadlineError(ServerError):
    """The server did not answer in time."""

    code = "deadline"
