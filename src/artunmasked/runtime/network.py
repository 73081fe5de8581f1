"""What a stage knows of a network, wherever it runs."""

from collections.abc import Callable, Mapping

from artunmasked.arrays import Tensors

# Takes a batch of any size, and may be called from several threads at once.
Network = Callable[[Tensors], Tensors]
Networks = Mapping[str, Network]

EMBEDDER = "embedder"  # pixels -> embedding, patches
TILE_ENCODER = "tile_encoder"  # pixels -> features
AGGREGATOR = "aggregator"  # features, mask, embedding -> logit
NETWORKS = (EMBEDDER, TILE_ENCODER, AGGREGATOR)  # those of every bundle
CLIP, CLIP_OUTPUT = "clip", "clip_embedding"  # from pixels, in a bundle that has it
