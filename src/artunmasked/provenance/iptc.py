"""The IPTC digital source type in a file's XMP."""

from collections.abc import Iterable
from xml.etree import ElementTree

from artunmasked.provenance.vocabulary import meaning, short
from artunmasked_client.results import Declaration

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_IPTC = "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}"
_SOURCE_TYPE = (f"{_IPTC}DigitalSourceType", f"{_IPTC}DigitalSourceFileType")
_TOOL = (f"{_IPTC}AISystemUsed", "{http://ns.adobe.com/xap/1.0/}CreatorTool")


def declaration(xmp: str) -> Declaration | None:
    """Return what an XMP packet declares about its image."""
    # XMP never has a document type. Without one there are no entities, to fetch or to expand.
    if "DigitalSource" not in xmp or "<!DOCTYPE" in xmp:
        return None
    try:
        root = ElementTree.fromstring(xmp.lstrip())
    except ElementTree.ParseError:
        return None
    own = next(root.iter(f"{_RDF}RDF"), root).findall(f"{_RDF}Description")
    source_types = _values(own, _SOURCE_TYPE)
    declares = meaning(source_types[0]) if source_types else None
    # Editors nest the metadata of each file that was placed in the work.
    if declares not in ("generated", "edit") and "generated" in map(meaning, _values(root.iter(), _SOURCE_TYPE)):
        declares = "ingredient"
    if declares is None:
        return None
    return Declaration(standard="iptc", declares=declares, tool=short(next(iter(_values(own, _TOOL)), None)))


def _values(descriptions: Iterable[ElementTree.Element], names: tuple[str, ...]) -> list[str]:
    """Return the values of these properties, in the order of the names. RDF can write one in several ways."""
    values: dict[str, list[str]] = {name: [] for name in names}
    for description in descriptions:
        for name in names:
            values[name].append(description.get(name, ""))
        for child in description:
            if child.tag in values:
                values[child.tag].append(
                    child.get(f"{_RDF}resource") or child.findtext(f"*/{_RDF}li") or child.text or ""
                )
    return [value for found in values.values() for value in found if value.strip()]
