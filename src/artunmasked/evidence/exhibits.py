"""Find the images that an inquiry is about, among its files and in the gallery."""

import hashlib
import io

from PIL import Image

from artunmasked.evidence.canvas import cosine
from artunmasked.evidence.comparer import Exhibit
from artunmasked.evidence.familiarity import Trace
from artunmasked.evidence.semantic import Observer
from artunmasked.gallery import Candidate, Gallery, schema
from artunmasked.matching.overlay import cut_out
from artunmasked.matching.panels import find_panels
from artunmasked_client import ImageError, RequestError
from artunmasked_client.comparisons import Subject
from artunmasked_client.inquiries import Inquiry, Role, blaming

_NEIGHBOURS = 5
_SAME_WORK = 0.9  # a search similarity from which two gallery pictures are taken for reproductions of one work


class Exhibits:
    """One inquiry's images. A gallery's picture becomes a PNG file first, so that a case can be rerun from files."""

    def __init__(self, inquiry: Inquiry, observer: Observer, gallery: Gallery | None) -> None:
        self._question, self._files = inquiry.question, inquiry.files
        self._observer, self._opened = observer, gallery
        self._hashes = {role: hashlib.sha256(data).hexdigest() for role, data in inquiry.files.items()}

    def file(self, role: Role) -> Exhibit:
        if role not in self._files:
            raise RequestError(f"the request has no {role}")
        name, data = self._question.names.get(role, ""), self._files[role]
        with blaming(role, name):
            return Exhibit(Subject(source=name, sha256=self._hashes[role]), self._observer.read(data), data)

    def reference(self) -> Exhibit:
        if "reference" in self._files and self._question.work is not None:
            raise RequestError("the reference is a file or a gallery's work, not both")
        return self.file("reference") if self._question.work is None else self._work(self._question.work)

    def picture(self, work_id: str) -> tuple[Subject, bytes]:
        work = self._gallery.find(work_id)
        if work is None or (pixels := self._gallery.rendition(work.key)) is None:
            raise RequestError(f"the gallery has no work called {work_id}: `artunmasked gallery list` shows the ids")
        png = io.BytesIO()
        Image.fromarray(pixels).save(png, "PNG", compress_level=1)
        uploader = self._question.uploader
        subject = Subject(
            source=work.id,
            sha256=work.sha256,
            artist=work.artist,
            own=work.artist == schema.canonical(uploader or ""),
            licensed=work.artist in map(schema.canonical, self._question.licensed),
            cleared=bool(self._gallery.clearances.among([work.id], self._hashes.get("upload", ""), uploader)),
        )
        return subject, png.getvalue()

    def candidates(self, upload: Exhibit, panels: int) -> list[Exhibit]:
        """Return the works nearest to the upload or to a picture within it. Own and licensed ones count apart."""
        pixels, question = upload.sight.view.pixels, self._question
        most = question.most
        inner = self._observer.encoder.look([cut_out(pixels, panel) for panel in find_panels(pixels, panels)])
        found = [
            candidate
            for view in (upload.sight.view, *inner)
            for candidate in self._gallery.search(
                view.vector, most, uploader=question.uploader, licensed=question.licensed
            )
        ]
        found.sort(key=lambda candidate: -candidate.similarity)
        sides = ({one.work: one for one in found if one.allowed == allowed} for allowed in (False, True))
        return [exhibit for side in sides for one in list(side.values())[:most] if (exhibit := self._usable(one))]

    def near_miss(self, upload: Exhibit, reference: Exhibit) -> Exhibit | None:
        """Return the file given as one, or the nearest other work to the reference: by its artist, if there is one."""
        if "near_miss" in self._files:
            return self.file("near_miss")
        if self._opened is None:
            return None
        artist, pair = reference.subject.artist, [reference.sight, upload.sight]
        hashes = [Trace.of(sight).hash for sight in pair]
        for among in [[artist], None] if artist else [None]:
            for candidate in self._opened.search(reference.sight.view.vector, _NEIGHBOURS, among=among):
                if candidate.similarity < _SAME_WORK and (other := self._usable(candidate)):
                    repeats_upload = cosine(other.sight.view.vector, upload.sight.view.vector) >= _SAME_WORK
                    if not (repeats_upload or Trace.of(other.sight).is_among(hashes)):
                        return other
        return None

    @property
    def _gallery(self) -> Gallery:
        if self._opened is None:
            raise RequestError("there is no gallery to take a reference from: give one, or a reference file")
        return self._opened

    def _work(self, work_id: str) -> Exhibit:
        subject, data = self.picture(work_id)
        with blaming("reference", work_id):
            return Exhibit(subject, self._observer.read(data), data)

    def _usable(self, candidate: Candidate) -> Exhibit | None:
        try:
            return self._work(candidate.work)
        except (ImageError, RequestError):  # it is blank, or has just been removed
            return None
