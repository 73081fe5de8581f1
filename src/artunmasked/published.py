"""Detection and matching by the paper's rules (its sections 5.1, 5.4 and 5.5), for comparison with our own."""

from collections.abc import Sequence

import numpy as np

from artunmasked.bundle import Geometry
from artunmasked.case import Case
from artunmasked.gallery import Candidate, Gallery
from artunmasked.matching.encoder import WorkEncoder, global_cosines
from artunmasked.matching.matcher import as_match
from artunmasked.matching.verify import Finding, in_place
from artunmasked.policy import PublishedRules
from artunmasked.runtime.network import AGGREGATOR, TILE_ENCODER, Networks
from artunmasked_client.results import AiAssessment, GlobalCosines, Match

_FIRST_SEARCH = 16  # works


class TwoWayDetector:
    """Reads all the tiles that intake cut, and labels every image from its pixels: `ai` or `human`."""

    def __init__(self, networks: Networks, geometry: Geometry, rules: PublishedRules) -> None:
        self._networks, self._most, self._rules = networks, geometry.max_tiles, rules

    def assess(self, cases: Sequence[Case]) -> list[AiAssessment]:
        return [self._assess(case) for case in cases]

    def _assess(self, case: Case) -> AiAssessment:
        count = len(case.upload.tiles)
        features = np.zeros((1, self._most, len(case.first_tile)), np.float32)
        features[0, 0] = case.first_tile
        if count > 1:
            features[0, 1:count] = self._networks[TILE_ENCODER]({"pixels": case.upload.tiles[1:]})["features"]
        mask = (np.arange(self._most) < count)[None].astype(np.float32)
        outputs = self._networks[AGGREGATOR]({"features": features, "mask": mask, "embedding": case.embedding[None]})
        probability = float(1 + np.tanh(outputs["logit"].item() / 2)) / 2
        return AiAssessment(
            label="ai" if probability >= self._rules.ai_from else "human",
            probability=round(probability, 4),
            provenance=case.upload.provenance,
            tiles=count,
        )


class GatedMatcher:
    """Of the works that pass both gates, takes the one with the best combined score, and compares its patches."""

    def __init__(self, gallery: Gallery, encoder: WorkEncoder, rules: PublishedRules) -> None:
        self._gallery, self._encoder, self._rules = gallery, encoder, rules

    def match(self, case: Case) -> list[Match]:
        """Return that match, and the best among the works that the uploader may use: the paper knows of none."""
        passed = self._through_the_gates(case)
        best = {pair[0].allowed: pair for pair in sorted(passed, key=lambda pair: pair[1].combined)}
        matches = [self._by_patches(case, work, cosines) for work, cosines in best.values()]
        return sorted(filter(None, matches), key=lambda match: -match.score)

    def _through_the_gates(self, case: Case) -> list[tuple[Candidate, GlobalCosines]]:
        near = self._near(case)
        if not near or self._encoder.clip is None:
            return []
        ours = self._encoder.clip.embed([case.upload.overview])[0]
        passed = []
        for start in range(0, len(near), _FIRST_SEARCH):
            works = near[start : start + _FIRST_SEARCH]
            sketches = self._gallery.sketches([work.key for work in works])
            theirs = [(work, self._encoder.read_clip(sketches[work.key])) for work in works if work.key in sketches]
            passed += [(work, global_cosines(work.similarity, ours, clip)) for work, clip in theirs]
        return [(work, cosines) for work, cosines in passed if cosines.clip >= self._rules.clip_from]

    def _near(self, case: Case) -> list[Candidate]:
        """Return every work that passes DINO's gate. Given a shortlist, only its artists' works are searched."""
        vector, count = self._encoder.projections.vector(case.embedding), _FIRST_SEARCH
        while self._gallery.searchable():
            nearest = self._gallery.search(
                vector, count, uploader=case.uploader, licensed=case.licensed, among=case.shortlist or None
            )
            near = [work for work in nearest if work.similarity >= self._rules.dino_from]
            if len(near) < count:
                return near
            count *= 4
        return []

    def _by_patches(self, case: Case, work: Candidate, cosines: GlobalCosines) -> Match | None:
        if work.sha256 == case.upload.sha256:
            theirs = case.patches  # the paper reads the reference's file, of which the gallery has a rendition only
        elif (reference := self._gallery.rendition(work.key)) is not None:
            theirs = self._encoder.embed([reference])["patches"][0]
        else:
            return None
        patches = in_place(case.patches, theirs)
        maximum, minimum = patches.cosines.maximum, patches.cosines.minimum
        authentic = maximum >= self._rules.patch_max_from and minimum >= self._rules.patch_min_from
        finding = Finding("copy" if authentic else "imitation", cosines.combined, np.eye(3), patches, cosines)
        return as_match(work, finding, np.eye(3), case.heat_maps)
