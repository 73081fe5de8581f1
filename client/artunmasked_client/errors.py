"""The errors that ArtUnmasked raises, in process and through a server."""


class ArtUnmaskedError(Exception):
    """The root of all our errors. The message names the cause and the next step."""

    code = "internal"


class ImageError(ArtUnmaskedError):
    """One image cannot be screened, and trying again will not help.

    `code` is `unreadable`, `empty`, `not_an_image`, `truncated`, `corrupt`, `too_large` or `too_many_pixels`.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
