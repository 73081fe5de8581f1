"""What a stage knows of a network, wherever it runs."""

from collections.abc import Callable, Mapping

from artunmasked.arrays import Tensors

# Takes a batch of any size, and may be called from several threads at once.
Network = Callable[[Tensors], Tensors]
Networks = Mapping[str, Network]

EMBEDDER = "embedder"  # pixels -> embedding, patches
TILE_ENCODER = "tile_encoder"  # pixels -> features
AGGREGATOR = "aggregator"  # features, mask, embedding -> logit
NETWORKS = (EMBEDDER, TILE_ENCODER, AGGREGATOR)
