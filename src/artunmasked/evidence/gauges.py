"""What the three channels' metrics have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from artunmasked.evidence.canvas import Canvas

Seen = TypeVar("Seen", contravariant=True)


@dataclass(frozen=True)
class Gauge(Generic[Seen]):
    """A metric: `read` takes something from each image, and `relate` makes one number of the two.

    `about` names what it looks at, to follow "alike in". For a `distance`, lower is more alike.
    """

    title: str
    about: str
    read: Callable[[Seen], Any]
    relate: Callable[[Any, Any], Any]
    distance: bool = False
    of_colour: bool = False


def difference(title: str, about: str, read: Callable[[Canvas], Any], *, of_colour: bool = False) -> Gauge[Canvas]:
    """Return the metric that is the distance between a number, or a point, of each image."""
    return Gauge(title, about, read, lambda one, other: np.linalg.norm(one - other), True, of_colour)
