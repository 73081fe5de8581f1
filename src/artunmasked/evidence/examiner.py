"""Answer inquiries. The in-process screener and the Triton model are both thin arrangements of this."""

import hashlib
import platform
from collections.abc import Mapping
from functools import cached_property, partial
from importlib.metadata import version

import cv2
import msgspec

from artunmasked.bundle import Bundle
from artunmasked.evidence.comparer import Comparer, Examination, Exhibit
from artunmasked.evidence.exhibits import Exhibits
from artunmasked.evidence.origin import find_origin
from artunmasked.evidence.pages.dossier import dossier_page
from artunmasked.evidence.probes import SEED
from artunmasked.evidence.semantic import Captioner, Observer
from artunmasked.gallery import Gallery
from artunmasked.intake.prepare import prepare
from artunmasked.policy import Policy
from artunmasked.runtime.network import Networks
from artunmasked_client import RequestError
from artunmasked_client.comparisons import AnalysisManifest, Comparison, Dossier
from artunmasked_client.inquiries import Inquiry, blaming

_LIBRARIES = ("artunmasked", "numpy", "pillow", "scikit-image", "scipy")


class Examiner:
    """Threads may share one. `engines` only says what runs the networks, for the manifests."""

    def __init__(
        self,
        bundle: Bundle,
        networks: Networks,
        gallery: Gallery | None,
        policy: Policy,
        engines: Mapping[str, str],
        captioner: Captioner | None = None,
    ) -> None:
        self._bundle, self._networks, self._gallery, self._policy = bundle, networks, gallery, policy
        self._engines = dict(engines)
        self._observer = Observer(bundle, networks, captioner)

    def answer(self, inquiry: Inquiry) -> object:
        """Return the type that `ANSWERS` has for the inquiry's task."""
        revision = None if self._gallery is None else self._gallery.refresh()
        exhibits = Exhibits(inquiry, self._observer, self._gallery)
        match inquiry.question.task:
            case "compare":
                return self._examine(exhibits, exhibits.file("upload"), exhibits.reference(), revision).comparison
            case "candidates":
                return self._candidates(exhibits, revision)
            case "dossier":
                return self._dossier(inquiry, exhibits, revision)
            case "picture":
                return exhibits.picture(inquiry.question.work or "")[1]

    @cached_property
    def _comparer(self) -> Comparer:
        return Comparer(self._bundle, self._observer, self._policy)

    def _examine(self, exhibits: Exhibits, upload: Exhibit, reference: Exhibit, revision: int | None) -> Examination:
        return self._comparer.examine(upload, reference, partial(exhibits.near_miss, upload, reference), revision)

    def _candidates(self, exhibits: Exhibits, revision: int | None) -> list[Comparison]:
        upload = exhibits.file("upload")
        works = exhibits.candidates(upload, self._policy.matching.panels)
        comparisons = [self._examine(exhibits, upload, work, revision).comparison for work in works]
        # By log-odds, since the scores of several close works may all round to 1.
        return sorted(comparisons, key=lambda one: (one.reference.excused, -sum(one.contributions.values())))

    def _dossier(self, inquiry: Inquiry, exhibits: Exhibits, revision: int | None) -> Dossier:
        if "upload" not in inquiry.files:
            raise RequestError("the request has no upload")
        name, policy, examination = inquiry.question.names.get("upload", ""), self._policy, None
        with blaming("upload", name):
            upload = prepare(inquiry.files["upload"], self._bundle.manifest.geometry)
        inputs: dict[str, bytes] = {"upload": inquiry.files["upload"]}
        if "reference" in inquiry.files or inquiry.question.work is not None:
            examination = self._examine(exhibits, exhibits.file("upload"), exhibits.reference(), revision)
            policy = msgspec.structs.replace(policy, evidence=self._comparer.fusion)
            inputs["reference"] = examination.reference.file
            if examination.near_miss:
                inputs["near_miss"] = examination.near_miss.file
        inputs["policy"] = msgspec.json.encode(policy)
        origin = find_origin(name, upload, self._bundle, self._networks, policy.detection)
        manifest = self._manifest(inputs)
        return Dossier(
            origin=origin,
            comparison=examination.comparison if examination else None,
            manifest=manifest,
            exhibits={role: data for role, data in inputs.items() if role not in inquiry.files},
            page=dossier_page(origin, upload, examination, policy, manifest),
        )

    def _manifest(self, inputs: dict[str, bytes]) -> AnalysisManifest:
        models, captioner = self._bundle.manifest, self._observer.captioner
        system = {"opencv": cv2.__version__, "python": platform.python_version(), "platform": platform.platform()}
        return AnalysisManifest(
            inputs={role: hashlib.sha256(data).hexdigest() for role, data in inputs.items()},
            bundle=models.version,
            fingerprint=models.fingerprint,
            models={source.name: source.sha256 for source in models.sources},
            captioner=captioner.name if captioner else None,
            seed=SEED,
            engines=self._engines,
            software={name: version(name) for name in _LIBRARIES} | system,
        )
