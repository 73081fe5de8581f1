"""How callers name an image, the same in process and through a server."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

from artunmasked_client.errors import ArtUnmaskedError, ImageError, RequestError
from artunmasked_client.results import Failure, Result

MAX_BYTES = 128 * 2**20
MAX_ARTISTS = 100  # on a shortlist, or licensed

Image = bytes | str | os.PathLike[str]


def check_size(size: int) -> None:
    """Refuse a file that is empty or past the limit."""
    if size == 0:
        raise ImageError("empty", "the file is empty")
    if size > MAX_BYTES:
        raise ImageError("too_large", f"the file is larger than the limit of {MAX_BYTES // 2**20} MiB")


def check_artists(artists: Sequence[object], what: str) -> None:
    """Refuse a list of artists that is a lone name, or past the limit."""
    if isinstance(artists, str) or len(artists) > MAX_ARTISTS:
        raise RequestError(f"{what} is a list of at most {MAX_ARTISTS} artists")


@dataclass(frozen=True)
class Upload:
    """An image's bytes or path, who uploaded it, and what its result is to call it (by default, the path).

    With `heat_maps`, each of its matches carries one. The nearest works of the artists on its `shortlist` are
    looked at as well as the nearest of all. The works of `licensed` artists set no verdict, like the uploader's own.
    """

    image: Image
    _: KW_ONLY
    uploader: str | None = None
    source: str | None = None
    heat_maps: bool = False
    shortlist: Sequence[str] = ()
    licensed: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_artists(self.shortlist, "a shortlist")
        check_artists(self.licensed, "`licensed`")

    @property
    def name(self) -> str:
        """The result's `source`."""
        if self.source is not None:
            return self.source
        return "" if isinstance(self.image, bytes) else os.fspath(self.image)

    def read(self) -> bytes:
        """Return the image's bytes, without reading a file that is past the limit."""
        if isinstance(self.image, bytes):
            check_size(len(self.image))
            return self.image
        path = Path(self.image)
        try:
            check_size(path.stat().st_size)
            return path.read_bytes()
        except OSError as error:
            raise ImageError("unreadable", f"cannot read the file: {error.strerror}") from error

    def failed(self, error: ArtUnmaskedError) -> Result:
        """Return the result that stands for this upload when it could not be screened."""
        return Result(source=self.name, verdict="error", error=Failure(code=error.code, message=str(error)))


def as_upload(image: Image | Upload, *, uploader: str | None = None, heat_maps: bool = False) -> Upload:
    """Wrap bare bytes or a path, and apply a call's options. An `uploader` replaces the upload's; "" is nobody."""
    upload = image if isinstance(image, Upload) else Upload(image)
    uploader = upload.uploader if uploader is None else uploader
    return replace(upload, uploader=uploader or None, heat_maps=heat_maps or upload.heat_maps)
