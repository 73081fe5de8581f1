"""Array types, and the slices that keep working memory bounded."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.signedinteger[Any]]

NONE = -1  # fills the unused places in an array of tags or artists
WORKING_CELLS = 1 << 22


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Cut the rows into slices of at most WORKING_CELLS cells, or of one row if that is more."""
    step = max(1, WORKING_CELLS // max(1, width))
    return (slice(start, start + step) for start in range(0, rows, step))
