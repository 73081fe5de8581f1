"""The gate that a reduced precision must pass: near enough the fp32 answers on the bundle's probe images."""

import io
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from artunmasked.arrays import Floats, Pixels, Tensors
from artunmasked.runtime.network import CLIP_OUTPUT, Network, Networks

PROBES = "probes.npz"
MIN_COSINE = 0.99
# Real images move somewhat further than the probes, and a mean shift of 0.02 changes about 1% of their labels.
MAX_LOGIT_SHIFT = 0.015


@dataclass(frozen=True)
class Parity:
    """How far a network is from fp32: the worst probe's embedding and mean patch cosine, and the mean logit shift."""

    cosine: float
    logit_shift: float

    @property
    def passed(self) -> bool:
        """False for NaN too."""
        return self.cosine >= MIN_COSINE and self.logit_shift <= MAX_LOGIT_SHIFT

    def __str__(self) -> str:
        return f"cosine {self.cosine:.4f} against fp32, logit shift {self.logit_shift:.3f}"


@dataclass(frozen=True)
class Probes:
    """Inputs for each network that reads pixels, and their fp32 outputs."""

    arrays: Tensors

    @classmethod
    def record(cls, pixels: Mapping[str, Pixels], networks: Networks) -> "Probes":
        """Run the fp32 networks."""
        outputs = {key: value for name in pixels for key, value in networks[name]({"pixels": pixels[name]}).items()}
        outputs["patches"] = outputs["patches"].astype(np.float16)
        return cls({**pixels, **outputs})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Probes":
        """Read `PROBES`."""
        return cls(dict(np.load(io.BytesIO(data))))

    def inputs(self, name: str) -> Tensors:
        """Return a network's probe batch."""
        return {"pixels": self.arrays[name]}

    def compare(self, outputs: Tensors, aggregator: Network, max_tiles: int) -> Parity:
        """Judge one network's outputs for its probe batch, with the others' left at fp32."""

        def logits(arrays: Tensors) -> Tensors:
            features = np.repeat(arrays["features"][:, None], max_tiles, axis=1)
            mask = np.ones(features.shape[:2], np.float32)
            return aggregator({"features": features, "mask": mask, "embedding": arrays["embedding"]})

        ours = self.arrays | outputs
        embedding, patches = (_cosines(ours[name], self.arrays[name]) for name in ("embedding", "patches"))
        if CLIP_OUTPUT in ours:
            embedding = np.column_stack([embedding, _cosines(ours[CLIP_OUTPUT], self.arrays[CLIP_OUTPUT])])
        shift = np.abs(logits(ours)["logit"] - logits(self.arrays)["logit"])
        return Parity(float(np.minimum(embedding.min(axis=1), patches.mean(axis=1)).min()), float(shift.mean()))


def _cosines(ours: Floats, reference: Floats) -> Floats:
    ours, reference = ours.astype(np.float32), reference.astype(np.float32)
    lengths = np.linalg.norm(ours, axis=-1) * np.linalg.norm(reference, axis=-1)
    return np.asarray((ours * reference).sum(axis=-1) / lengths)
