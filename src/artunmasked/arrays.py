"""Names for the arrays that pass between stages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # [..., height, width, 3], sRGB
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Transform = NDArray[np.float64]  # [3, 3], on homogeneous (x, y, 1)
Tensors = dict[str, NDArray[Any]]  # a network's inputs or outputs by name, the batch first
