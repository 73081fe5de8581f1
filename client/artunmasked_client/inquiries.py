"""How callers ask for evidence, the same in process and through a server."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal, cast

import msgspec

from artunmasked_client.comparisons import Comparison, Dossier
from artunmasked_client.errors import ImageError, RequestError
from artunmasked_client.uploads import MAX_ARTISTS, Image, Upload, as_upload

CANDIDATES, MAX_CANDIDATES = 3, 20

Task = Literal["compare", "candidates", "dossier", "picture"]
Role = Literal["upload", "reference", "near_miss"]


@dataclass(frozen=True)
class GalleryWork:
    """A reference that is in the gallery, by its id."""

    id: str


ANSWERS: dict[Task, Any] = {"compare": Comparison, "candidates": list[Comparison], "dossier": Dossier, "picture": bytes}
Reference = Image | Upload | GalleryWork


class Question(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """All of an inquiry but its files. `names` are what the answer is to call them."""

    task: Task = "compare"
    work: str | None = None
    uploader: str | None = None
    licensed: Annotated[list[str], msgspec.Meta(max_length=MAX_ARTISTS)] = []
    most: Annotated[int, msgspec.Meta(ge=1, le=MAX_CANDIDATES)] = CANDIDATES
    names: dict[Role, str] = {}


@dataclass(frozen=True)
class Inquiry:
    """A question, and the files that it is about."""

    question: Question
    files: dict[Role, bytes]

    @classmethod
    def of(
        cls,
        task: Task,
        upload: Image | Upload | None = None,
        reference: Reference | None = None,
        near_miss: Image | Upload | None = None,
        *,
        most: int = CANDIDATES,
    ) -> "Inquiry":
        """Read the files, or raise `ImageError`."""
        if not 1 <= most <= MAX_CANDIDATES:
            raise RequestError(f"an upload can be compared with 1 to {MAX_CANDIDATES} candidates, not {most}")
        given: dict[Role, Reference | None] = {"upload": upload, "reference": reference, "near_miss": near_miss}
        uploads = {role: as_upload(one) for role, one in given.items() if not isinstance(one, GalleryWork | None)}
        files = {}
        for role, one in uploads.items():
            with blaming(role, _as_text(one.name)):
                files[role] = one.read()
        question = Question(
            task=task,
            work=_as_text(reference.id) if isinstance(reference, GalleryWork) else None,
            uploader=_as_text(upload.uploader) if isinstance(upload, Upload) and upload.uploader else None,
            licensed=list(map(_as_text, upload.licensed)) if isinstance(upload, Upload) else [],
            most=most,
            names={role: _as_text(one.name) for role, one in uploads.items()},
        )
        return cls(question, files)


class Inquirer(ABC):
    """The blocking calls for evidence. Each raises `ImageError` for an image that is bad or blank."""

    def compare(
        self, upload: Image | Upload, reference: Reference, *, near_miss: Image | Upload | None = None
    ) -> Comparison:
        """Say how alike two images are, and why. `near_miss` is a control, in place of one from the gallery."""
        return cast(Comparison, self._ask(Inquiry.of("compare", upload, reference, near_miss)))

    def compare_candidates(self, upload: Image | Upload, *, most: int = CANDIDATES) -> list[Comparison]:
        """Compare an upload with the gallery's nearest works. The closest comes first, and the excused last."""
        return cast(list[Comparison], self._ask(Inquiry.of("candidates", upload, most=most)))

    def dossier(
        self, upload: Image | Upload, reference: Reference | None = None, *, near_miss: Image | Upload | None = None
    ) -> Dossier:
        """Return the evidence on a pair or, with no reference, on the upload's origin alone."""
        return cast(Dossier, self._ask(Inquiry.of("dossier", upload, reference, near_miss)))

    def picture(self, work: str) -> bytes:
        """Return the gallery's small picture of a work, as PNG."""
        return cast(bytes, self._ask(Inquiry.of("picture", reference=GalleryWork(work))))

    @abstractmethod
    def _ask(self, inquiry: Inquiry) -> object:
        """Return the type that `ANSWERS` has for the inquiry's task."""


@contextmanager
def blaming(role: Role, name: str) -> Iterator[None]:
    """Say which of the images an `ImageError` is about."""
    try:
        yield
    except ImageError as error:
        which = f"the {role.replace('_', ' ')} {name}".rstrip()
        raise ImageError(error.code, f"cannot use {which}: {error.message}") from error


def _as_text(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
