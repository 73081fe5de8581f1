"""Runs the screening stages over many images, under policies that are being tried."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from artunmasked.arrays import Pixels
from artunmasked.bundle import Bundle
from artunmasked.case import Case
from artunmasked.intake import views
from artunmasked.intake.prepare import Prepared, prepare
from artunmasked.runtime.network import EMBEDDER, Networks
from artunmasked.runtime.rows import image_workers
from artunmasked_client import ImageError, Result, Upload

Item = TypeVar("Item")
Answer = TypeVar("Answer")
# Given what is being done and to how many, gives the function that advances it.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


def quietly(doing: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


@dataclass(frozen=True)
class Bench:
    """A bundle with its networks. Matching needs only the embedder, and CLIP if there is one."""

    bundle: Bundle
    networks: Networks
    progress: Progress = quietly

    def each(self, doing: str, task: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """Do a task for each item, on all cores."""
        pool = ThreadPoolExecutor(image_workers(), thread_name_prefix="calibrate")
        answers = []
        try:
            with threadpool_limits(1, "blas"), self.progress(doing, len(items)) as advance:
                for answer in pool.map(task, items):
                    answers.append(answer)
                    advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
        return answers

    def each_file(
        self, doing: str, task: Callable[[Case], Answer], uploads: Iterable[Upload]
    ) -> tuple[list[Answer], list[Result]]:
        """Return an answer for each different file, and the failures. Counted twice, a file would narrow intervals."""

        def attempt(upload: Upload) -> tuple[str, Answer] | Result:
            try:
                case = self.read(upload)
            except ImageError as error:
                return upload.failed(error)
            return case.upload.sha256, task(case)

        outcomes = self.each(doing, attempt, list(uploads))
        answers = dict(outcome for outcome in outcomes if not isinstance(outcome, Result))
        return list(answers.values()), [outcome for outcome in outcomes if isinstance(outcome, Result)]

    def read(self, upload: Upload) -> Case:
        """Return a file's case, as yet without its first tile. Raises `ImageError`."""
        return self._embedded(upload.name, prepare(upload.read(), self.bundle.manifest.geometry))

    def as_upload(self, name: str, sha256: str, overview: Pixels) -> Case:
        """Return the case of a work's rendition, for matching."""
        (height, width), side = overview.shape[:2], self.bundle.manifest.geometry.square
        upload = Prepared(
            sha256=sha256,
            width=width,
            height=height,
            blank=views.is_blank(overview),
            overview=overview,
            square=views.resize(overview, side, side),
            tiles=np.empty(0, np.uint8),
        )
        return self._embedded(name, upload)

    def _embedded(self, name: str, upload: Prepared) -> Case:
        outputs = self.networks[EMBEDDER]({"pixels": upload.square[None]})
        return Case(
            source=name,
            uploader=None,
            upload=upload,
            embedding=outputs["embedding"][0],
            patches=outputs["patches"][0],
            first_tile=np.empty(0, np.float32),
        )
