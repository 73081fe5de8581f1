"""CLIP's embedding of an image, in a bundle that has one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from artunmasked.arrays import Floats, Pixels
from artunmasked.bundle import ClipView
from artunmasked.runtime.network import CLIP_OUTPUT, Network


def cut(image: Pixels, view: ClipView) -> Pixels:
    """Return the square that the model was trained to read: the middle of the image, or all of it squashed."""
    height, width = image.shape[:2]

    def middle(length: int) -> tuple[float, float]:
        # In whole pixels of the resized image, as open_clip crops, but without resizing what the crop would discard.
        resized = view.side if view.squash else int(view.side * length / min(height, width))
        start = round((resized - view.side) / 2)
        return start * length / resized, (start + view.side) * length / resized

    (top, bottom), (left, right) = middle(height), middle(width)
    method = Image.Resampling[view.interpolation.upper()]
    return np.asarray(Image.fromarray(image).resize((view.side, view.side), method, (left, top, right, bottom)))


@dataclass(frozen=True)
class ClipEncoder:
    """The network, with its own preprocessing."""

    view: ClipView
    network: Network

    def embed(self, images: Sequence[Pixels]) -> Floats:
        """Return unit [images, length] embeddings."""
        return self.network({"pixels": np.stack([cut(image, self.view) for image in images])})[CLIP_OUTPUT]
