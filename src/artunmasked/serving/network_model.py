"""The Triton model that runs one of the bundle's networks: the one that it is named after."""

import os
from collections.abc import Sequence

from artunmasked.arrays import Tensors
from artunmasked.runtime.engines import load_network
from artunmasked.serving import batches
from artunmasked.serving.backend import Model

# The networks would fill every core. Ahead of them, intake refuses at once, and decide finishes what has begun.
_YIELDING = 5


class NetworkModel(Model):
    """Tensors in, tensors out, so that a native backend can take its place."""

    def load(self) -> None:
        if self.settings.device == "cpu":
            os.nice(_YIELDING)  # before the runtime starts its threads, which inherit it
        self._network = load_network(self.bundle, self.name, self.settings.engines[self.name])

    def answer(self, requests: Sequence[Tensors]) -> list[Tensors]:
        # Triton's batcher only groups the requests. Stacking them is the model's work.
        outputs = self._network(batches.join(requests))
        return batches.split(outputs, [batches.rows_in(request) for request in requests])
