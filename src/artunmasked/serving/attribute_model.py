"""The Triton model that attributes. One worker does both of its steps, since a worker costs more than either."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from artunmasked.arrays import Tensors
from artunmasked.serving import batches
from artunmasked.serving.backend import Model
from artunmasked.serving.remote_network import remote_networks
from artunmasked_client import RequestError
from artunmasked_client.protocol import RESULT, STYLE, STYLES

if TYPE_CHECKING:
    # The stages are imported on first use, so that a server that only screens does not hold their libraries twice.
    from artunmasked.attribution.attributor import Attributor


class AttributeModel(Model):
    """An upload's parcel and embedding in, and its style out; or a set's styles in, and its attribution as JSON."""

    def load(self) -> None:
        pass

    def answer(self, requests: Sequence[Tensors]) -> list[Tensors]:
        return [self._answer(request) for request in requests]

    @cached_property
    def _attributor(self) -> "Attributor":
        from artunmasked.attribution.attributor import Attributor
        from artunmasked.gallery import Gallery
        from artunmasked.matching.encoder import WorkEncoder

        if self.settings.gallery is None:
            raise RequestError("this server has no artists to attribute to: start it with --gallery")
        gallery = Gallery.open(
            self.settings.gallery, fingerprint=self.bundle.manifest.fingerprint, device=self.settings.device
        )
        networks = remote_networks(self.bundle, self.parameters)
        gallery.describe_with(WorkEncoder.of(self.bundle, networks))
        return Attributor(self.bundle, networks, gallery, published=self.settings.policy.published is not None)

    def _answer(self, request: Tensors) -> Tensors:
        from artunmasked.serving.parcel import unpack

        if set(request) not in ({STYLES}, {"parcel", "embedding", "patches"}) or batches.rows_in(request) != 1:
            raise RequestError(f"a request holds the {STYLES} of one set, end to end")
        if STYLES in request:
            name, value = RESULT, msgspec.json.encode(self._attributor.attribute(request[STYLES].item()))
        else:
            upload = unpack(request["parcel"][0], self.bundle.manifest.geometry).upload
            embedded = request["embedding"][0], request["patches"][0]
            name, value = STYLE, self._attributor.encoder.describe_upload(upload, *embedded)
        return {name: np.array([[value]], dtype=object)}
