"""CLIP's embedding of an image, in a bundle that has one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from artunmasked.arrays import Floats, Pixels
from artunmasked.bundle import ClipView
from artunmasked.runtime.network import CLIP_OUTPUT, Network

_LONGEST = 9  # times the shorter side


def cut(image: Pixels, view: ClipView) -> Pixels:
    """Return the square that the model was trained to read: the middle of the image, or all of it squashed."""
    # Enlarged whole, a hairline strip would take hundreds of megabytes, nearly all to be cropped away.
    kept = (
        image
        if view.squash
        else _middle(image, *(min(side, _LONGEST * min(image.shape[:2])) for side in image.shape[:2]))
    )
    height, width = (
        view.side if view.squash else int(view.side * side / min(kept.shape[:2])) for side in kept.shape[:2]
    )
    resized = Image.fromarray(kept).resize((width, height), Image.Resampling[view.interpolation.upper()])
    return _middle(np.asarray(resized), view.side, view.side)


def _middle(image: Pixels, height: int, width: int) -> Pixels:
    top, left = round((image.shape[0] - height) / 2), round((image.shape[1] - width) / 2)
    return image[top : top + height, left : left + width]


@dataclass(frozen=True)
class ClipEncoder:
    """The network, with its own preprocessing."""

    view: ClipView
    network: Network

    def embed(self, images: Sequence[Pixels]) -> Floats:
        """Return unit [images, length] embeddings."""
        return self.network({"pixels": np.stack([cut(image, self.view) for image in images])})[CLIP_OUTPUT]
