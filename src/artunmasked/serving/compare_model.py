"""The Triton model that compares images and makes dossiers."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from artunmasked.arrays import Tensors
from artunmasked.serving.backend import DecodingModel
from artunmasked.serving.backlog import Backlog
from artunmasked.serving.remote_network import remote_networks
from artunmasked_client import BusyError, RequestError
from artunmasked_client.inquiries import Inquiry, Question, blaming
from artunmasked_client.protocol import FILES, QUESTION, RESULT
from artunmasked_client.uploads import check_size

if TYPE_CHECKING:
    # Imported on first use, so that a server that only screens does not hold these libraries.
    from artunmasked.evidence.examiner import Examiner

_MAX_QUESTION_BYTES = 2**16
_NICENESS = 10


class CompareModel(DecodingModel):
    """Files and a question in; the answer, as JSON, out."""

    def load(self) -> None:
        self._backlog = Backlog(self.settings.metrics, int(self.parameters["max_waiting"]), of=self.name)
        os.nice(_NICENESS)  # when the cores are short, screening gets them

    def answer(self, requests: Sequence[Tensors]) -> list[Tensors]:
        if self._backlog.is_full():
            raise BusyError("too many comparisons are waiting: try again later, or ask for fewer at once")
        answers = (self._examiner.answer(_inquiry(request)) for request in requests)
        return [{RESULT: np.array([[msgspec.json.encode(answer)]], dtype=object)} for answer in answers]

    @cached_property
    def _examiner(self) -> "Examiner":
        from artunmasked.evidence.examiner import Examiner
        from artunmasked.gallery import Gallery
        from artunmasked.matching.encoder import WorkEncoder

        settings, gallery = self.settings, None
        networks = remote_networks(self.bundle, self.parameters)
        if settings.gallery is not None:
            gallery = Gallery.open(settings.gallery, fingerprint=self.bundle.manifest.fingerprint)
            gallery.describe_with(WorkEncoder.of(self.bundle, networks))
        return Examiner(self.bundle, networks, gallery, settings.policy, settings.engines)


def _inquiry(request: Tensors) -> Inquiry:
    text = request[QUESTION].item() if QUESTION in request else b"{}"
    if len(text) > _MAX_QUESTION_BYTES:
        raise RequestError(f"{QUESTION} is longer than {_MAX_QUESTION_BYTES} bytes")
    try:
        question = msgspec.json.decode(text, type=Question)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RequestError(f"cannot read {QUESTION}: {error}") from error
    files = {role: request[name].item() for role, name in FILES.items() if name in request}
    for role, data in files.items():
        with blaming(role, question.names.get(role, "")):
            check_size(len(data))
    return Inquiry(question, files)
