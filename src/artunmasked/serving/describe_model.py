"""The Triton model that describes new works. The HTTP API stores them, since it has checked the caller's token."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from artunmasked.arrays import Tensors
from artunmasked.serving.backend import DecodingModel
from artunmasked.serving.backlog import Backlog
from artunmasked.serving.remote_network import remote_networks
from artunmasked_client import BusyError
from artunmasked_client.protocol import IMAGE, RESULT
from artunmasked_client.uploads import check_size

if TYPE_CHECKING:
    # Imported on first use, so that a server that only screens does not hold these libraries.
    from artunmasked.matching.encoder import WorkEncoder


class DescribeModel(DecodingModel):
    """A file's bytes in; its `Picture`, as JSON, out."""

    def load(self) -> None:
        self._backlog = Backlog(self.settings.metrics, int(self.parameters["max_waiting"]), of=self.name)

    def answer(self, requests: Sequence[Tensors]) -> list[Tensors]:
        if self._backlog.is_full():
            raise BusyError("too many works are waiting: try again later, or enrol fewer at once")
        return [{RESULT: np.array([[self._describe(request[IMAGE].item())]], dtype=object)} for request in requests]

    @cached_property
    def _encoder(self) -> "WorkEncoder":
        from artunmasked.matching.encoder import WorkEncoder

        return WorkEncoder.of(self.bundle, remote_networks(self.bundle, self.parameters))

    def _describe(self, data: bytes) -> bytes:
        from artunmasked.gallery import renditions
        from artunmasked.gallery.enrolment import Picture
        from artunmasked.gallery.indexing import render

        check_size(len(data))
        size, rendition = render(data)
        return msgspec.json.encode(Picture.of(size, rendition, *renditions.describe(self._encoder, [rendition])))
