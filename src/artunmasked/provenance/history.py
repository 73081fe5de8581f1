"""Follow a chain of C2PA manifests, to see how much of the image a generator made."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import msgspec

from artunmasked.provenance.vocabulary import meaning
from artunmasked_client.results import Declares

Finding = tuple[Declares, str | None]  # and the tool

# Faults that leave a manifest unchanged and tied to its picture. Real ChatGPT and Google files have the first four.
_HARMLESS = (
    *("signingCredential.untrusted", "signingCredential.expired", "signingCredential.invalid"),
    *("assertion.action.malformed", "claimSignature.outsideValidity", "timeStamp.", "cawg."),
)
# Actions that add nothing of a person's own to the picture.
_PRESERVING = (
    *("c2pa.created", "c2pa.opened", "c2pa.converted", "c2pa.transcoded", "c2pa.repackaged", "c2pa.published"),
    *("c2pa.resized", "c2pa.cropped", "c2pa.orientation", "c2pa.color_adjustments", "c2pa.adjustedColor"),
    *("c2pa.enhanced", "c2pa.watermarked", "c2pa.edited.metadata", "c2pa.redacted"),
)
_BY_AI = ("generated", "edit")


class _Status(msgspec.Struct, frozen=True):
    code: str
    success: bool | None = None


class _Checks(msgspec.Struct, frozen=True):
    success: list[_Status] = []
    failure: list[_Status] = []


class _Results(msgspec.Struct, frozen=True, rename="camel"):
    active_manifest: _Checks = _Checks()


class _Named(msgspec.Struct, frozen=True):
    name: str = ""


class _Action(msgspec.Struct, frozen=True, rename="camel"):
    action: str
    digital_source_type: str = ""
    software_agent: str | _Named = ""
    description: str = ""

    @property
    def declares(self) -> Declares:
        return meaning(self.digital_source_type)

    @property
    def tool(self) -> str:
        return self.software_agent if isinstance(self.software_agent, str) else self.software_agent.name

    @property
    def preserves(self) -> bool:
        # Google records its watermarks as plain edits.
        watermark = self.action == "c2pa.edited" and self.description.lower().rstrip(".").endswith("watermark")
        return watermark or self.action.startswith(_PRESERVING) or self.declares in _BY_AI


class _Assertion(msgspec.Struct, frozen=True):
    label: str
    data: Any = None


class _Ingredient(msgspec.Struct, frozen=True):
    relationship: str = "componentOf"
    active_manifest: str = ""
    # As found when it was taken in. Which of the two there is depends on the version.
    validation_status: list[_Status] = []
    validation_results: _Results = _Results()


class _Signer(msgspec.Struct, frozen=True):
    issuer: str = ""


class _Manifest(msgspec.Struct, frozen=True):
    claim_generator: str = ""
    claim_generator_info: list[_Named] = []
    assertions: list[_Assertion] = []
    ingredients: list[_Ingredient] = []
    signature_info: _Signer = _Signer()


class Store(msgspec.Struct, frozen=True):
    """The parts that we read of the c2pa library's report."""

    active_manifest: str
    manifests: dict[str, _Manifest]
    validation_state: str
    validation_status: list[_Status] = []
    validation_results: _Results = _Results()


def breaks(failures: Iterable[_Status]) -> bool:
    """Return whether any of these failures means that a manifest cannot be believed."""
    return any(not status.success and not status.code.startswith(_HARMLESS) for status in failures)


def trace(store: Store) -> Finding:
    """Return what the newest manifest declares, given those that it builds on."""

    @cache  # many manifests may share an ingredient
    def of_manifest(label: str) -> Finding:
        manifest = store.manifests[label]
        used = [each for each in manifest.ingredients if each.relationship != "inputTo"]  # that is, not a prompt
        parents = [of_ingredient(each) for each in used if each.relationship == "parentOf"]
        parts = [of_ingredient(each) for each in used if each.relationship != "parentOf"]
        return _combined(manifest, parents, parts)

    def of_ingredient(ingredient: _Ingredient) -> Finding:
        failures = [*ingredient.validation_status, *ingredient.validation_results.active_manifest.failure]
        if ingredient.active_manifest not in store.manifests or breaks(failures):
            return "other", None
        return of_manifest(ingredient.active_manifest)

    return of_manifest(store.active_manifest)


def _combined(manifest: _Manifest, parents: list[Finding], parts: list[Finding]) -> Finding:
    actions = [
        action
        for assertion in manifest.assertions
        if assertion.label.startswith("c2pa.actions")
        for action in msgspec.convert(assertion.data["actions"], list[_Action])
    ]
    # ChatGPT wraps its manifest in one that has no actions. From an editor, that would mean edits left untold.
    if not actions and len(parents + parts) == 1 and manifest.signature_info.issuer.startswith("OpenAI"):
        return (parents + parts)[0]
    writer = next((each.name for each in manifest.claim_generator_info), manifest.claim_generator)
    created = [(each.declares, each.tool or writer) for each in actions if each.action == "c2pa.created"]
    origins = parents + created
    sources = origins + parts
    only_generated = origins and all(declares == "generated" for declares, _ in sources)
    if (
        only_generated
        and actions
        and all(each.preserves or (parts and each.action == "c2pa.placed") for each in actions)
    ):
        return origins[0]

    not_edits = ("c2pa.placed",) if parents else ("c2pa.placed", "c2pa.created")
    edits = [each for each in actions if each.declares in _BY_AI and each.action not in not_edits]
    if edits and not only_generated:
        return "edit", edits[0].tool or writer
    for declares, tool in origins:
        if declares == "edit":
            return declares, tool
    for declares, tool in [*sources, *((each.declares, each.tool or writer) for each in actions)]:
        if declares in (*_BY_AI, "ingredient"):
            return "ingredient", tool
    return next((origin for origin in origins if origin[0] == "capture"), ("other", writer))
