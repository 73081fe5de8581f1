"""The words that C2PA and XMP share: IPTC's digital source types, and the names of tools."""

from artunmasked_client.results import Declares

MAX_NAME_LENGTH = 100

# Not here, and so `other`: algorithmicMedia, which is procedural art, and every kind of handwork.
_SOURCE_TYPES: dict[str, Declares] = {
    "trainedAlgorithmicMedia": "generated",
    "compositeWithTrainedAlgorithmicMedia": "edit",
    "compositedWithTrainedAlgorithmicMedia": "edit",  # as C2PA's specification once spelt it
    "compositeSynthetic": "ingredient",
    "digitalCapture": "capture",
    "computationalCapture": "capture",
    "negativeFilm": "capture",
    "positiveFilm": "capture",
    "print": "capture",
}


def meaning(source_type: str) -> Declares:
    """Return what a digital source type declares, given its URI or its bare code."""
    return _SOURCE_TYPES.get(source_type.strip().rpartition("/")[2], "other")


def short(name: str | None) -> str | None:
    """Bound a name that came from a file."""
    return (name or "").strip()[:MAX_NAME_LENGTH] or None
