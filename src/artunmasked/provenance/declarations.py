"""Gather a file's declarations, and say whether they settle the label."""

from collections.abc import Iterable

from artunmasked.intake.metadata import XMP, Metadata
from artunmasked.provenance import iptc, manifests, parameters
from artunmasked_client.results import Declaration

_KEYWORDS = {XMP, *parameters.KEYWORDS}


def read_declarations(data: bytes, metadata: Metadata) -> list[Declaration]:
    """Return at most one declaration for each standard. What cannot be understood declares nothing."""
    texts = metadata.texts(_KEYWORDS)
    found = (
        manifests.declaration(data) if metadata.has_c2pa else None,
        iptc.declaration(texts.get(XMP, "")),
        parameters.declaration(texts),
    )
    return [declaration for declaration in found if declaration]


def declared_generated(declarations: Iterable[Declaration]) -> bool:
    """Return whether the whole image is declared generated. An invalid manifest may be another picture's."""
    return any(each.declares == "generated" and each.signature != "invalid" for each in declarations)
