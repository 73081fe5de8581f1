"""The Triton model that reaches verdicts."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec
import numpy as np

from artunmasked.arrays import Tensors
from artunmasked.case import Case
from artunmasked.decision import Decider
from artunmasked.gallery import Gallery
from artunmasked.gallery.errors import BehindError
from artunmasked.serving import batches
from artunmasked.serving.backend import Model
from artunmasked.serving.events import Screened
from artunmasked.serving.parcel import unpack
from artunmasked.serving.remote_network import remote_networks
from artunmasked_client import RequestError, Result
from artunmasked_client.protocol import RESULT

_AT_ONCE = 3  # uploads of a batch matched side by side: one alone idles a core while it waits for a network


class DecideModel(Model):
    """An upload's parcel and the networks' first look at it in; its result, as JSON, out."""

    def load(self) -> None:
        gallery = None
        if self.settings.gallery is not None:
            gallery = Gallery.open(
                self.settings.gallery, fingerprint=self.bundle.manifest.fingerprint, device=self.settings.device
            )
            with suppress(BehindError):  # the networks cannot be called yet, so the first upload catches up
                gallery.refresh()  # a large one takes longer to load than a caller would wait
        self._gallery = gallery
        self._decider = Decider(
            self.bundle, remote_networks(self.bundle, self.parameters), gallery, self.settings.policy
        )

    def answer(self, requests: Sequence[Tensors]) -> list[Tensors]:
        with ThreadPoolExecutor(_AT_ONCE) as pool:  # so that, after a failure, no call outlives its batch
            results = self._decider.decide([self._case(request) for request in requests], pool.map)
        return [{RESULT: np.array([[msgspec.json.encode(result)]], dtype=object)} for result in results]

    def report(self, request: str, outputs: Tensors) -> Screened:
        result = msgspec.json.decode(outputs[RESULT].item(), type=Result)
        revision = result.versions.gallery if result.versions else None
        return Screened(
            request=request,
            sha256=result.sha256 and result.sha256[:64],  # a forged parcel could make it longer than an event may be
            verdict=result.verdict,
            probability=result.ai.probability if result.ai else None,
            best=(result.matches[0].relation, result.matches[0].score) if result.matches else None,
            gallery=None if self._gallery is None or revision is None else (self._gallery.searchable(), revision),
        )

    def _case(self, request: Tensors) -> Case:
        if batches.rows_in(request) != 1:
            raise RequestError("a request holds one upload")
        parcel = unpack(request["parcel"][0], self.bundle.manifest.geometry)
        return Case(
            # The source goes back in JSON, which must be UTF-8. The uploader is only compared, so it keeps its bytes.
            source=(parcel.source or b"").decode(errors="backslashreplace"),
            uploader=parcel.uploader.decode(errors="surrogateescape") if parcel.uploader else None,
            upload=parcel.upload,
            embedding=request["embedding"][0],
            patches=request["patches"][0],
            first_tile=request["first_tile"][0],
            heat_maps=parcel.heat_maps,
            shortlist=[artist.decode(errors="surrogateescape") for artist in parcel.shortlist],
            licensed=[artist.decode(errors="surrogateescape") for artist in parcel.licensed],
        )
