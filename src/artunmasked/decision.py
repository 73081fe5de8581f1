"""The last stage: from the evidence that every upload gets, through whatever more it needs, to a result."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from artunmasked.bundle import Bundle, short_hash
from artunmasked.case import Case
from artunmasked.detection.detector import Detector
from artunmasked.gallery import Gallery
from artunmasked.matching.encoder import WorkEncoder
from artunmasked.matching.matcher import Matcher
from artunmasked.policy import Policy
from artunmasked.published import GatedMatcher, TwoWayDetector
from artunmasked.runtime.network import Networks
from artunmasked_client.results import AiAssessment, AiLabel, Match, Result, Verdict, Versions

_BY_LABEL: dict[AiLabel, Verdict] = {"ai": "ai_generated", "uncertain": "uncertain", "human": "real"}


def verdict(ai: AiAssessment, matches: Sequence[Match]) -> Verdict:
    """Deriving from someone else's work outranks how the image was made. `matches` are best first."""
    return next((match.relation for match in matches if match.flagged), _BY_LABEL[ai.label])


class Decider:
    """Detection and matching over a batch. Without a gallery, detection alone."""

    def __init__(self, bundle: Bundle, networks: Networks, gallery: Gallery | None, policy: Policy) -> None:
        manifest = bundle.manifest
        self._bundle_version, self._policy_version = manifest.version, short_hash(policy)
        self._published = rules = policy.published
        geometry = manifest.geometry
        self._detector = (
            TwoWayDetector(networks, geometry, rules) if rules else Detector(networks, geometry, policy.detection)
        )
        self._gallery = gallery
        self._matcher: Matcher | GatedMatcher | None = None
        if gallery is not None:
            encoder = WorkEncoder.of(bundle, networks, gallery.device)
            gallery.describe_with(encoder)
            self._matcher = (
                GatedMatcher(gallery, encoder, rules) if rules else Matcher(gallery, encoder, policy.matching)
            )

    def decide(self, cases: Sequence[Case], spread: Callable[..., Iterable[Result]] = map) -> list[Result]:
        """Return a result for each case. `spread` may be a pool's `map`."""
        if not cases:
            return []
        revision = None if self._gallery is None else self._gallery.refresh()
        versions = Versions(bundle=self._bundle_version, policy=self._policy_version, gallery=revision)
        return list(spread(partial(self._result, versions), cases, self._detector.assess(cases)))

    def _result(self, versions: Versions, case: Case, ai: AiAssessment) -> Result:
        stopped = self._published is not None and ai.label == "ai"
        matches = [] if stopped else self._matches(case)
        return Result(
            source=case.source,
            sha256=case.upload.sha256,
            verdict=verdict(ai, matches),
            ai=ai,
            matches=matches,
            versions=versions,
        )

    def _matches(self, case: Case) -> list[Match]:
        if self._gallery is None or self._matcher is None or not (matches := self._matcher.match(case)):
            return []
        cleared = self._gallery.clearances.among([match.work for match in matches], case.upload.sha256, case.uploader)
        return [replace(match, cleared=match.work in cleared) for match in matches]
