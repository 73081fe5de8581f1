"""The detection stage: one tile for every upload, and more where an accusation is a close call."""

from collections.abc import Sequence

import numpy as np

from artunmasked.arrays import Floats
from artunmasked.bundle import Geometry
from artunmasked.case import Case
from artunmasked.detection.damage import damage
from artunmasked.policy import DetectionPolicy
from artunmasked.provenance.declarations import declared_generated
from artunmasked.runtime.network import AGGREGATOR, TILE_ENCODER, Networks
from artunmasked_client.results import AiAssessment, AiLabel


class Detector:
    """Turns encoded tiles and the embedding into a probability and a label. Metadata can overrule the label."""

    def __init__(self, networks: Networks, geometry: Geometry, policy: DetectionPolicy) -> None:
        self._networks = networks
        self._geometry = geometry
        self._policy = policy

    def assess(self, cases: Sequence[Case]) -> list[AiAssessment]:
        """Return an assessment for each case."""
        features = np.zeros((len(cases), self._geometry.max_tiles, len(cases[0].first_tile)), np.float32)
        mask = np.zeros(features.shape[:2], np.float32)
        embeddings = np.stack([case.embedding for case in cases])
        features[:, 0], mask[:, 0] = [case.first_tile for case in cases], 1
        probabilities = self._probabilities(features, mask, embeddings)
        reasons = [None if declared_generated(case.upload.provenance) else self._why_not_judged(case) for case in cases]

        wanted = [
            (row, tile)
            for row, case in enumerate(cases)
            if not declared_generated(case.upload.provenance)
            and reasons[row] is None
            and self._policy.more_tiles_from <= probabilities[row] < self._policy.more_tiles_below
            for tile in range(1, len(case.upload.tiles))
        ]
        if wanted:
            pixels = np.stack([cases[row].upload.tiles[tile] for row, tile in wanted])
            rows, tiles = np.transpose(wanted)
            features[rows, tiles], mask[rows, tiles] = self._networks[TILE_ENCODER]({"pixels": pixels})["features"], 1
            probabilities = self._probabilities(features, mask, embeddings)

        return [
            self._assessment(case, probability, reason, tiles=int(present.sum()))
            for case, probability, reason, present in zip(cases, probabilities, reasons, mask, strict=True)
        ]

    def _assessment(self, case: Case, probability: float, reason: str | None, *, tiles: int) -> AiAssessment:
        declared = declared_generated(case.upload.provenance)
        return AiAssessment(
            label="ai" if declared else "uncertain" if reason else self._label(probability),
            probability=round(probability, 4),
            basis="metadata" if declared else "pixels",
            provenance=case.upload.provenance,
            tiles=tiles,
            reason=reason,
        )

    def _probabilities(self, features: Floats, mask: Floats, embeddings: Floats) -> list[float]:
        logits = self._networks[AGGREGATOR]({"features": features, "mask": mask, "embedding": embeddings})["logit"]
        return [float(value) for value in (1 + np.tanh(logits[:, 0] / 2)) / 2]

    def _why_not_judged(self, case: Case) -> str | None:
        if case.upload.blank:
            return "the image is blank"
        if min(case.upload.width, case.upload.height) < self._geometry.tile:
            return f"the image is too small to judge: a side is under {self._geometry.tile} px"
        if cause := damage(case.upload.tiles[0]):
            return f"the image is too damaged to judge: {cause}"
        return None

    def _label(self, probability: float) -> AiLabel:
        if probability >= self._policy.ai_from:
            return "ai"
        return "human" if probability < self._policy.human_below else "uncertain"
