"""The matching stage: search the gallery for an upload and for each picture within it, and verify the candidates."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from artunmasked.arrays import Transform
from artunmasked.case import Case
from artunmasked.gallery import Candidate, Gallery
from artunmasked.matching.agreement import same_colour_field
from artunmasked.matching.candidates import Prospect, find_prospects
from artunmasked.matching.encoder import View, WorkEncoder, global_cosines
from artunmasked.matching.geometry import move, shared_outline
from artunmasked.matching.keypoints import guesses_by_keypoints
from artunmasked.matching.layout import settle
from artunmasked.matching.overlay import cut_out
from artunmasked.matching.panels import find_panels
from artunmasked.matching.verify import Finding, Verifier, same_picture
from artunmasked.policy import MatchingPolicy
from artunmasked_client.results import Match, Overlap

# Candidates come in order of promise, so after this many have failed the rest are left.
_MOST_FAILURES = 3


class Matcher:
    """Finds the works of one gallery that an upload derives from."""

    def __init__(self, gallery: Gallery, encoder: WorkEncoder, policy: MatchingPolicy) -> None:
        self._gallery = gallery
        self._encoder = encoder
        self._policy = policy

    def match(self, case: Case) -> list[Match]:
        """Return the verified matches: copies before imitations, and the closest first."""
        if case.upload.blank or not self._gallery.searchable():
            return []
        overview = case.upload.overview
        panels = find_panels(overview, self._policy.panels)
        views = [self._encoder.view(overview, case.embedding, case.patches)]
        views += self._encoder.look([cut_out(overview, panel) for panel in panels])
        matches: dict[int, Match] = {}
        # The shortlist comes second, so that it can add a match but never change or hide one.
        for shortlist in [(), case.shortlist] if case.shortlist else [()]:
            for view, part in zip(views, [np.eye(3), *panels], strict=True):
                for work, finding in self._findings(view, case, shortlist, skip=set(matches)):
                    matches[work.key] = as_match(work, finding, part, case.heat_maps)
        return sorted(matches.values(), key=lambda match: (match.relation != "copy", -match.score))

    def _findings(
        self, view: View, case: Case, shortlist: Sequence[str], skip: set[int]
    ) -> Iterator[tuple[Candidate, Finding]]:
        policy, whole = self._policy, view.pixels is case.upload.overview
        failures = Counter[bool]()  # works that the uploader may use are counted apart, and crowd out no other
        prospects = find_prospects(view, case.uploader, self._gallery, self._encoder, policy, shortlist, case.licensed)
        for prospect in prospects:
            work = prospect.work
            if whole and work.sha256 == case.upload.sha256:
                yield work, self._with_cosines(same_picture(view.tokens, prospect.tokens), view, prospect)
            elif work.key not in skip and failures[work.allowed] < _MOST_FAILURES:
                persist = prospect.lead >= policy.keypoints_from and not failures[work.allowed]
                if prospect.promise < policy.min_promise and not persist:
                    continue
                finding = self._verify(view, prospect, whole=whole, persist=persist)
                if finding and self._passes_the_gate(finding := self._with_cosines(finding, view, prospect)):
                    yield work, finding
                else:
                    failures[work.allowed] += 1

    def _with_cosines(self, finding: Finding, view: View, prospect: Prospect) -> Finding:
        if (clip := self._encoder.clip) is None:
            return finding
        cosines = global_cosines(prospect.work.similarity, clip.embed([view.pixels])[0], prospect.clip)
        return replace(finding, cosines=cosines)

    def _passes_the_gate(self, finding: Finding) -> bool:
        """A copy is shown by its pixels, however far a crop has moved its embeddings."""
        if finding.cosines is None or finding.relation == "copy":
            return True
        return finding.cosines.dino >= self._policy.dino_from and finding.cosines.clip >= self._policy.clip_from

    def _verify(self, view: View, prospect: Prospect, *, whole: bool, persist: bool) -> Finding | None:
        if (reference := self._gallery.rendition(prospect.work.key)) is None:
            return None
        if whole and same_colour_field(view.pixels, reference):
            return same_picture(view.tokens, prospect.tokens)
        verifier = Verifier(self._encoder, self._policy, self._gallery.searchable())
        finding = verifier.verify(view.pixels, reference, settle(prospect.layout), prospect.lead)
        if finding is None and persist:
            guesses = guesses_by_keypoints(view.pixels, reference)
            return next(
                filter(None, (verifier.verify(view.pixels, reference, one, prospect.lead) for one in guesses)), None
            )
        return finding


def as_match(work: Candidate, finding: Finding, part: Transform, heat_map: bool) -> Match:
    """Report a finding in a `part` of the upload."""
    transform = finding.transform @ np.linalg.inv(part)
    shared = shared_outline(finding.transform)
    upload_share, reference_share = map(cv2.contourArea, (move(shared, np.linalg.inv(transform)), shared))
    return Match(
        work=work.work,
        artist=work.artist,
        relation=finding.relation,
        score=round(finding.score, 4),
        own=work.own,
        licensed=work.licensed,
        enrolled=work.enrolled,
        transform=(np.round(transform / transform[2, 2], 5) + 0.0).tolist(),
        overlap=Overlap(upload=round(min(1, upload_share), 4), reference=round(min(1, reference_share), 4)),
        patches=finding.patches.cosines,
        heat_map=finding.patches.heat_map if heat_map else None,
        cosines=finding.cosines,
    )
