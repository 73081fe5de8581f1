"""The matching stage: search the gallery, then verify each candidate."""

import numpy as np

from artunmasked.bundle import MatchingPolicy
from artunmasked.case import Case
from artunmasked.gallery import Candidate, Gallery
from artunmasked.matching.encoder import WorkEncoder, read_sketch, sketch_tokens
from artunmasked.matching.layout import Layout, find_layouts
from artunmasked.matching.verify import verify
from artunmasked_client.results import Match, Relation


class Matcher:
    """Finds the works of one gallery that an upload derives from."""

    def __init__(self, gallery: Gallery, encoder: WorkEncoder, policy: MatchingPolicy) -> None:
        self._gallery = gallery
        self._encoder = encoder
        self._policy = policy

    def match(self, case: Case) -> list[Match]:
        """Return the verified matches: copies before imitations, and the closest first."""
        if case.upload.blank:
            return []
        projections = self._encoder.projections
        vector = projections.vector(case.embedding, case.patches)
        nearest = self._gallery.search(vector, self._policy.candidates, uploader=case.uploader)
        sketches = self._gallery.sketches([candidate.key for candidate in nearest])
        candidates = [candidate for candidate in nearest if candidate.key in sketches]
        if not candidates:
            return []
        references = np.stack([read_sketch(sketches[candidate.key]) for candidate in candidates])
        layouts = find_layouts(sketch_tokens(projections.tokens(case.patches)), references)
        matches = [
            Match(work=work.work, artist=work.artist, relation=found[0], score=round(found[1], 4), own=work.own)
            for work, layout in zip(candidates, layouts, strict=True)
            if (found := self._relation(case, work, layout))
        ]
        return sorted(matches, key=lambda match: (match.relation != "copy", -match.score))

    def _relation(self, case: Case, candidate: Candidate, layout: Layout) -> tuple[Relation, float] | None:
        if candidate.sha256 == case.upload.sha256:
            return "copy", 1.0
        if layout.support < self._policy.min_support:
            return None
        if (reference := self._gallery.rendition(candidate.key)) is None:
            return None
        return verify(case.upload.overview, reference, layout.transform, self._encoder, self._policy)
