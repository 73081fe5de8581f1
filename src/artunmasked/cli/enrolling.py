"""`index --server`: send works to a server, a few at a time."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from artunmasked_client import ArtUnmaskedError, ConflictError, Enrolment, ImageError, RemoteGallery, RequestError
from artunmasked_client.works import NewWork

_AT_ONCE = 4
_WORKS_A_BATCH = 32


def enrol_all(
    gallery: RemoteGallery, works: Iterable[NewWork], *, replace: bool
) -> Iterator[tuple[NewWork, Enrolment | ArtUnmaskedError]]:
    """Yield each work in order, with its enrolment or its own fault. Any other error ends the run."""

    def enrol(work: NewWork, replace: bool) -> Enrolment | ArtUnmaskedError:
        try:
            return gallery.enrol(work.id, work.artist, work.image, work.metadata, replace=replace)
        except (ImageError, RequestError, ConflictError) as error:
            return error

    gallery.page(limit=1)  # a server that has no gallery would refuse every work as a bad request
    remaining, seen, pool = iter(works), set[str](), ThreadPoolExecutor(_AT_ONCE)
    try:
        while batch := list(islice(remaining, _WORKS_A_BATCH)):
            calls = []
            for work in batch:
                calls.append(None if work.id in seen else pool.submit(enrol, work, replace))
                seen.add(work.id)
            # A second work with an id goes after the first, and never replaces it.
            for work, call in zip(batch, calls, strict=True):
                yield work, call.result() if call else enrol(work, replace=False)
    finally:
        pool.shutdown(cancel_futures=True)
