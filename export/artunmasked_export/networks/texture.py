"""A small convolutional network on a tile's finest detail, most of which a ViT's patch embedding discards."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Brightness, and two colour differences. Codecs leave those faint, so they are amplified.
_OPPONENTS = ((0.299, 0.587, 0.114), (-0.507, -0.993, 1.5), (1.5, -1.257, -0.243))
_LAYERS = ((32, 4, 2), (32, 3, 1), (48, 3, 2), (48, 3, 1), (64, 3, 2))  # width, kernel, stride
_KNEE = 2  # levels of residual beyond which it is compressed


class Texture(nn.Module):
    """Maps uint8 [batch, height, width, 3] to a logit: a mean over places, so crops train it and tiles use it.

    It reads only how each pixel differs from its neighbours, which tells little of the subject or the palette.
    """

    residual: Tensor

    def __init__(self) -> None:
        super().__init__()
        high_pass = torch.tensor([[-1, -2, -1], [-2, 12, -2], [-1, -2, -1]]) / 16
        self.register_buffer("residual", torch.tensor(_OPPONENTS)[..., None, None] * high_pass, persistent=False)
        layers: list[nn.Module] = []
        inputs = 3
        for width, kernel, stride in _LAYERS:
            layers += [nn.Conv2d(inputs, width, kernel, stride, bias=False), nn.BatchNorm2d(width), nn.ReLU(True)]
            inputs = width
        self.layers = nn.Sequential(*layers)
        self.classifier = nn.Linear(inputs, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        residual = functional.conv2d(pixels.float().permute(0, 3, 1, 2) - 128, self.residual)
        # Strong edges would drown the faint grain between them.
        compressed = residual * (_KNEE + residual.abs()).rsqrt()
        logit: Tensor = self.classifier(self.layers(compressed).mean(dim=(2, 3)))
        return logit
