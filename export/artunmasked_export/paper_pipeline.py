"""The cost of the paper's pipeline as it is written: eager PyTorch, fp32, one image at a time.

Every 224 px tile goes through ViT-Tiny in three views, and the whole image through DINOv3-S/16 and CLIP ViT-B/16.
The backbones have their real sizes and random weights, which cost the same. SPAI's head, DINOv3's rotary
positions and registers, TagMatch and the gallery search are left out, which flatters the paper.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from artunmasked_export.networks.vit import ViT, ViTShape

_SIDE = 224


class PaperPipeline:
    def __init__(self) -> None:
        self._tiny, self._dino, self._clip = (
            ViT(ViTShape(image=_SIDE, patch=16, width=width, depth=12, heads=width // 64)).eval()
            for width in (192, 384, 768)
        )
        frequencies = torch.fft.fftfreq(_SIDE, 1 / _SIDE)
        self._disc = frequencies[:, None] ** 2 + frequencies[None, :] ** 2 < 16**2

    @torch.inference_mode()
    def run(self, path: Path) -> None:
        image = Image.open(path).convert("RGB")
        padded = image.crop((0, 0, max(_SIDE, image.width), max(_SIDE, image.height)))
        tiles = _tensor(padded).unfold(1, _SIDE, _SIDE).unfold(2, _SIDE, _SIDE).flatten(1, 2).transpose(0, 1)
        low = torch.fft.ifft2(torch.fft.fft2(tiles) * self._disc).real
        for view in (tiles, low.clamp(0, 1), (tiles - low).clamp(0, 1)):
            self._tiny(view)
        whole = _tensor(image.resize((_SIDE, _SIDE)))[None]
        self._dino(whole)
        self._clip(whole)


def _tensor(image: Image.Image) -> torch.Tensor:
    return torch.tensor(np.asarray(image)).permute(2, 0, 1) / 255
