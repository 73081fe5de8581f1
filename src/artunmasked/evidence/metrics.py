"""Every metric of the three channels, taken on one pair."""

from collections.abc import Callable
from typing import Any

from artunmasked.arrays import Floats
from artunmasked.evidence import compositional, perceptual, semantic
from artunmasked.evidence.gauges import Gauge
from artunmasked.evidence.semantic import Sight
from artunmasked_client.comparisons import Channel

Values = dict[str, float]  # by metric


def _grams(sight: Sight) -> list[Floats]:
    centred = sight.patches - sight.patches.mean(axis=0)
    return [*perceptual.filter_grams(sight.canvas), centred.T @ centred]


_OF_CANVAS = perceptual.GAUGES | compositional.GAUGES
_GRAM = {"gram": Gauge("Gram similarity", "texture", _grams, perceptual.gram_similarity)}
_BY_CHANNEL: dict[Channel, dict[str, Gauge[Any]]] = {
    "perceptual": {**perceptual.GAUGES, **_GRAM},
    "compositional": compositional.GAUGES,
    "semantic": semantic.GAUGES,
}
GAUGES = {name: gauge for gauges in _BY_CHANNEL.values() for name, gauge in gauges.items()}
CHANNEL_OF = {name: channel for channel, gauges in _BY_CHANNEL.items() for name in gauges}


def measure(upload: Sight, reference: Sight) -> Values:
    """Return each metric, but for those that need a model which is not in use."""
    values = {}
    for name, gauge in GAUGES.items():
        first, second = (_reading(sight, gauge.read, name in _OF_CANVAS) for sight in (upload, reference))
        if first is not None:
            values[name] = float(gauge.relate(first, second))
    return values


def _reading(sight: Sight, read: Callable[[Any], Any], of_canvas: bool) -> Any:
    if read not in sight.readings:
        sight.readings[read] = read(sight.canvas if of_canvas else sight)
    return sight.readings[read]
