"""The paper's patch-level comparison, made after alignment."""

import math
from dataclasses import dataclass

import numpy as np

from artunmasked.arrays import Floats
from artunmasked.devices import to_device, to_host
from artunmasked.matching.agreement import by_cell
from artunmasked.matching.encoder import WorkEncoder
from artunmasked.matching.layout import TEMPERATURE
from artunmasked.matching.overlay import Overlay
from artunmasked_client.results import HeatMap, PatchCosines
from artunmasked_sparse_ops import CosineSummary, aligned_cosines, soft_mutual_matches


@dataclass(frozen=True)
class PatchEvidence:
    """How the patches in the same place compare."""

    cosines: PatchCosines
    heat_map: HeatMap
    # How firmly they pick each other out from the rest. Two portraits have alike patches, but any coat suits any other.
    firmness: float


def compare_patches(pair: Overlay, encoder: WorkEncoder) -> PatchEvidence:
    """Run the embedder on both images of an overlay."""
    # What the upload does not reach is filled alike in both, since each token sees the whole picture.
    hidden = np.where(pair.shared[..., None], 0, 128).astype(np.uint8)
    upload, reference = encoder.look([np.where(hidden, hidden, image) for image in (pair.upload, pair.reference)])
    covered = by_cell(pair.shared.astype(np.float32), math.isqrt(len(upload.tokens))) >= 0.5
    ours, theirs = (to_device(view.tokens, encoder.device) for view in (upload, reference))
    return compare_tokens(ours, theirs, covered.astype(np.float32), pair.box)


def compare_tokens(upload: Floats, reference: Floats, covered: Floats, box: tuple[float, ...]) -> PatchEvidence:
    """Compare [patches, width] tokens where the [rows, columns] of `covered` are 1, on the tokens' device."""
    weights = covered.reshape(1, -1)
    summary = CosineSummary(*map(to_host, aligned_cosines(upload[None], reference[None], weights)))
    firmness = to_host(soft_mutual_matches(upload[None], reference[None], TEMPERATURE))[0].diagonal()
    minimum, maximum, mean = (round(float(one[0]), 4) for one in (summary.minimum, summary.maximum, summary.mean))
    rows = [
        [round(float(cosine), 3) if there else None for cosine, there in zip(*row, strict=True)]
        for row in zip(summary.cosines.reshape(covered.shape), covered, strict=True)
    ]
    left, top, right, bottom = (round(side, 4) for side in box)
    return PatchEvidence(
        cosines=PatchCosines(minimum=minimum, maximum=maximum, mean=mean),
        heat_map=HeatMap(box=(left, top, right, bottom), cosines=rows),
        firmness=float(firmness @ weights[0] / max(1, weights.sum())),
    )
