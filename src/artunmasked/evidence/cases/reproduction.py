"""Run a case again from what it holds, with no gallery."""

from collections.abc import Iterator, Mapping
from typing import get_args

import msgspec

from artunmasked.bundle import Bundle
from artunmasked.evidence.cases.store import FINDINGS
from artunmasked.evidence.examiner import Examiner
from artunmasked.evidence.semantic import Captioner
from artunmasked.policy import Policy
from artunmasked.runtime.network import Networks
from artunmasked_client import Dossier
from artunmasked_client.cases import Findings
from artunmasked_client.inquiries import Inquiry, Question, Role

# Other processors and precisions round differently.
_TOLERANCE = 0.02


def reproduce(
    files: Mapping[str, bytes], bundle: Bundle, networks: Networks, captioner: Captioner | None = None
) -> list[str]:
    """Return how a new run differs from the one recorded in a case's files: nothing, if it is reproduced."""
    recorded = msgspec.json.decode(files[FINDINGS], type=Findings)
    manifest, models = recorded.manifest, bundle.manifest
    if (manifest.bundle, manifest.fingerprint) != (models.version, models.fingerprint):
        return [f"it was made with the bundle {manifest.bundle}, and this is {models.version}: give that as --bundle"]
    if manifest.captioner not in (None, captioner and captioner.name):
        return [f"it was made with captions by {manifest.captioner}: give that model as --captions"]
    policy = msgspec.json.decode(files["policy"], type=Policy)
    examiner = Examiner(bundle, networks, None, policy, {}, captioner if manifest.captioner else None)
    again = examiner.answer(
        Inquiry(Question(task="dossier"), {role: files[role] for role in get_args(Role) if role in files})
    )
    assert isinstance(again, Dossier)
    then, now = dict(_outcomes(recorded)), dict(_outcomes(again))
    return [
        f"{name} was {was}, and is now {now.get(name)}" for name, was in then.items() if not _same(was, now.get(name))
    ]


def _outcomes(findings: Findings | Dossier) -> Iterator[tuple[str, object]]:
    yield "the AI label", findings.origin.ai.label
    yield "the AI probability", findings.origin.ai.probability
    if comparison := findings.comparison:
        yield "the score", comparison.score
        yield "the band", comparison.band
        yield from ((f"the {name} channel", value) for name, value in comparison.channels.items())
        yield from ((f"the probe {probe.name}", "held" if probe.holds else "failed") for probe in comparison.probes)


def _same(was: object, now: object) -> bool:
    return abs(was - now) <= _TOLERANCE if isinstance(was, float) and isinstance(now, float) else was == now
