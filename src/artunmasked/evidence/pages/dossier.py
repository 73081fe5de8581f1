"""The dossier: a pair's evidence and the upload's origin, or the origin alone."""

from artunmasked.evaluation.rates import Rate
from artunmasked.evidence.comparer import Examination
from artunmasked.evidence.metrics import GAUGES
from artunmasked.evidence.pages.figures import Figures
from artunmasked.evidence.pages.rendering import TEMPLATES
from artunmasked.evidence.probes import RULES
from artunmasked.intake.prepare import Prepared
from artunmasked.policy import Policy
from artunmasked_client.comparisons import AnalysisManifest, Origin


def dossier_page(
    origin: Origin, upload: Prepared, examination: Examination | None, policy: Policy, manifest: AnalysisManifest
) -> str:
    measured = policy.error_rate
    # A rate that was measured at another threshold says nothing of this one.
    holds = measured is not None and measured.ai_from == policy.detection.ai_from
    return TEMPLATES.get_template("dossier.html").render(
        origin=origin,
        upload=upload,
        examination=examination,
        comparison=examination and examination.comparison,
        figures=examination and Figures.of(examination),
        policy=policy,
        accused=Rate.of(measured.accused, measured.humans) if measured and holds else None,
        manifest=manifest,
        gauges=GAUGES,
        rules=RULES,
    )
