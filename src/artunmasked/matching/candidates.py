"""The works that a picture may derive from, the most promising first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from artunmasked.arrays import Floats
from artunmasked.gallery import Candidate, Gallery
from artunmasked.matching.encoder import View, WorkEncoder
from artunmasked.matching.layout import Layout, find_layouts
from artunmasked.policy import MatchingPolicy

_LEAD_WEIGHT = 0.3


@dataclass(frozen=True)
class Prospect:
    """A candidate, with what is known of it before its pixels are read."""

    work: Candidate
    tokens: Floats
    clip: Floats
    layout: Layout
    # How far its similarity stands above the last candidate's. A portrait is near many works, a replica near one.
    lead: float

    @property
    def promise(self) -> float:
        return self.layout.support + _LEAD_WEIGHT * self.lead


def find_prospects(
    view: View,
    uploader: str | None,
    gallery: Gallery,
    encoder: WorkEncoder,
    policy: MatchingPolicy,
    shortlist: Sequence[str] = (),
    licensed: Sequence[str] = (),
) -> list[Prospect]:
    """Search the gallery, and lay the view over each of the nearest works.

    Given a shortlist, take its artists' nearest works instead. Their lead is still over the whole gallery.
    """
    search = partial(gallery.search, view.vector, policy.candidates, uploader=uploader, licensed=licensed)
    nearest = search()
    chosen = search(among=shortlist) if shortlist else nearest
    sketches = gallery.sketches([candidate.key for candidate in chosen])
    present = [candidate for candidate in chosen if candidate.key in sketches]
    if not present:
        return []
    others = [candidate.similarity for candidate in nearest if not candidate.allowed]
    crowd = max([policy.chance_similarity, *others[max(1, policy.candidates - 1) :]])
    references = np.stack([encoder.read_sketch(sketches[candidate.key]) for candidate in present])
    layouts = find_layouts(view.tokens, references, encoder.device)
    prospects = [
        Prospect(work, tokens, encoder.read_clip(sketches[work.key]), layout, max(0.0, work.similarity - crowd))
        for work, tokens, layout in zip(present, references, layouts, strict=True)
    ]
    return sorted(prospects, key=lambda prospect: -prospect.promise)
