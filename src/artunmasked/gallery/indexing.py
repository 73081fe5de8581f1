"""Add works to a gallery, with an encoder in this process."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Literal, TypeVar

from artunmasked.gallery import renditions, schema
from artunmasked.gallery.descriptions import Encoder
from artunmasked.gallery.enrolment import Entry, Picture, Receipt, foresee, store
from artunmasked.gallery.gallery import Gallery
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked.runtime.rows import image_workers
from artunmasked_client import ArtUnmaskedError, ConflictError, Failure, ImageError, RequestError
from artunmasked_client.uploads import as_upload
from artunmasked_client.works import NewWork, Stored

Status = Stored | Literal["failed"]

_Item = TypeVar("_Item")

_WORKS_A_COMMIT = 8


@dataclass(frozen=True)
class Outcome:
    """What became of a work. `updated` means that only its metadata changed."""

    id: str
    artist: str
    status: Status
    error: Failure | None = None

    @classmethod
    def of(cls, work: NewWork | Entry, ending: Stored | ArtUnmaskedError) -> "Outcome":
        names = schema.canonical(work.id), schema.canonical(work.artist)
        if isinstance(ending, ArtUnmaskedError):
            return cls(*names, "failed", Failure(code=ending.code, message=str(ending)))
        return cls(*names, ending)


def index_works(
    gallery: Gallery, encoder: Encoder, works: Iterable[NewWork], *, replace: bool = False
) -> Iterator[Outcome]:
    """Index works a few at a time, and yield their outcomes in order, each only once it is safe on disk.

    A work that cannot be indexed yields a `failed` outcome. A gallery that cannot be written raises `GalleryError`.
    """
    workers = image_workers()
    with ThreadPoolExecutor(workers, thread_name_prefix="index") as pool:
        run = _Run(gallery, encoder, replace, pool)
        prepared = _ahead(map(run.prepare, works), workers + 1)
        while batch := [
            each.result() if isinstance(each, Future) else each for each in islice(prepared, _WORKS_A_COMMIT)
        ]:
            yield from run.store(batch)


def render(data: bytes) -> tuple[tuple[int, int], bytes]:
    """Return the size of a work's image and its rendition, or raise `ImageError`."""
    decoded = decode(data)
    overview = views.overview(decoded.pixels)
    if views.is_blank(overview):
        raise ImageError("blank", "the image is blank, so nothing could ever match it")
    return (decoded.width, decoded.height), renditions.compress(overview)


def _ahead(items: Iterable[_Item], count: int) -> Iterator[_Item]:
    """Yield each item once so many more have been taken."""
    taken = deque[_Item]()
    for item in items:
        taken.append(item)
        if len(taken) > count:
            yield taken.popleft()
    yield from taken


class _Run:
    def __init__(self, gallery: Gallery, encoder: Encoder, replace: bool, pool: Executor) -> None:
        self._database = gallery.database
        self._encoder = encoder
        self._replace = replace
        self._claims: dict[str, int] = {}
        self._pool = pool

    def prepare(self, work: NewWork) -> Entry | Outcome | Future[Entry | Outcome]:
        """Start on the picture if it is needed. Return the outcome if there is nothing to write."""
        try:
            data = as_upload(work.image).read()
            entry = Entry.of(work.id, work.artist, work.metadata, data, replace=self._replace)
            self._claim(entry)
            status = foresee(self._database, self._encoder.fingerprint, entry)
        except (ImageError, RequestError, ConflictError) as error:
            return Outcome.of(work, error)
        if status in ("added", "replaced"):
            return self._pool.submit(self._with_picture, entry, data)
        return Outcome.of(work, status) if status == "unchanged" else entry

    def store(self, batch: list[Entry | Outcome]) -> list[Outcome]:
        entries = [each for each in batch if isinstance(each, Entry)]
        receipts = store(self._database, self._encoder.fingerprint, entries) if entries else []
        endings = (each.status if isinstance(each, Receipt) else each for each in receipts)
        return [each if isinstance(each, Outcome) else Outcome.of(each, next(endings)) for each in batch]

    def _claim(self, entry: Entry) -> None:
        # Otherwise `replace` would let two inputs with one id overwrite each other.
        claim = hash((entry.sha256, entry.artist))
        if self._claims.setdefault(entry.id, claim) != claim:
            advice = "index the folder that holds both, or give ids in a manifest"
            raise ConflictError(f"an earlier work in this run also has the id {entry.id}: {advice}")

    def _with_picture(self, entry: Entry, data: bytes) -> Entry | Outcome:
        try:
            size, rendition = render(data)
        except ImageError as error:
            return Outcome.of(entry, error)
        entry.picture = Picture.of(size, rendition, *renditions.describe(self._encoder, [rendition]))
        return entry
