"""The Triton model that decodes uploads."""

from collections.abc import Sequence

import numpy as np

from artunmasked.arrays import Tensors
from artunmasked.intake.prepare import prepare
from artunmasked.serving.backend import DecodingModel
from artunmasked.serving.backlog import Backlog
from artunmasked.serving.errors import DeferredError
from artunmasked.serving.parcel import MAX_TEXT_BYTES, Parcel, pack
from artunmasked_client import BusyError, RequestError
from artunmasked_client.protocol import BACKGROUND, HEAT_MAPS, IMAGE, LICENSED, SHORTLIST, SOURCE, UPLOADER
from artunmasked_client.uploads import check_artists, check_size


class IntakeModel(DecodingModel):
    """A file's bytes in; the networks' first inputs, and a parcel for decide, out."""

    def load(self) -> None:
        self._geometry = self.bundle.manifest.geometry
        self._backlog = Backlog(self.settings.metrics, int(self.parameters["max_waiting"]))
        self._background_backlog = Backlog(self.settings.metrics, int(self.parameters["max_waiting_background"]))

    def answer(self, requests: Sequence[Tensors]) -> list[Tensors]:
        return [self._take_in(request) for request in requests]

    def _take_in(self, request: Tensors) -> Tensors:
        data = request[IMAGE].item()
        check_size(len(data))
        source, uploader = _text(request, SOURCE), _text(request, UPLOADER)
        shortlist, licensed = _texts(request, SHORTLIST), _texts(request, LICENSED)
        check_artists(shortlist, "a shortlist")
        check_artists(licensed, LICENSED)
        if _flag(request, BACKGROUND) and self._background_backlog.is_full():
            raise DeferredError("the server has no room for background work: try again later")
        if self._backlog.is_full():
            raise BusyError("the server is overloaded: try again later, or send fewer uploads at once")
        upload = prepare(data, self._geometry)
        parcel = pack(
            Parcel(
                source=source,
                uploader=uploader,
                upload=upload,
                heat_maps=_flag(request, HEAT_MAPS),
                shortlist=shortlist,
                licensed=licensed,
            )
        )
        return {"parcel": parcel[np.newaxis], "square": upload.square[np.newaxis], "tile": upload.tiles[:1]}


def _flag(request: Tensors, name: str) -> bool:
    return name in request and bool(request[name].item())


def _text(request: Tensors, name: str) -> bytes | None:
    return next(iter(_texts(request, name)), None)


def _texts(request: Tensors, name: str) -> list[bytes]:
    texts: list[bytes] = request[name].ravel().tolist() if name in request else []
    if sum(map(len, texts)) > MAX_TEXT_BYTES:
        raise RequestError(f"{name} is longer than {MAX_TEXT_BYTES} bytes")
    return texts
