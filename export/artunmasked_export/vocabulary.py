"""Read a vocabulary: the concepts of each aspect, and the captions that stand for them."""

import unicodedata
from collections import Counter
from pathlib import Path

import msgspec

from artunmasked.attribution.concepts import Concept
from artunmasked.bundle import BundleError
from artunmasked_sparse_ops.tags import MAX_CONCEPTS, Z_THRESHOLD

SHIPPED = Path(__file__).with_name("vocabulary.toml")
_GAP = "{}"
_FEWEST = int(Z_THRESHOLD**2) + 2  # among n scores, none has a z-score above the root of n - 1


class _Aspect(msgspec.Struct, forbid_unknown_fields=True):
    templates: list[str]
    concepts: list[str]


def read_vocabulary(path: Path) -> dict[Concept, list[str]]:
    """Return each concept's captions, in the file's order, or raise `BundleError`."""
    try:
        tables = msgspec.toml.decode(unicodedata.normalize("NFC", path.read_text("utf-8-sig")))
        captions = {concept: texts for name, table in tables.items() for concept, texts in _captions(name, table)}
        if not 0 < len(captions) <= MAX_CONCEPTS:
            raise ValueError(f"it has {len(captions):,} concepts, and needs from {_FEWEST} to {MAX_CONCEPTS:,}")
    except OSError as error:
        raise BundleError(f"cannot read the vocabulary {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise BundleError(f"the vocabulary {path} is not in UTF-8: save it again with that encoding") from error
    except (ValueError, msgspec.DecodeError) as error:
        raise BundleError(f"cannot use the vocabulary {path}: {error}") from error
    return captions


def _captions(name: str, table: object) -> list[tuple[Concept, list[str]]]:
    try:
        aspect = msgspec.convert(table, _Aspect)
    except msgspec.ValidationError as error:
        raise ValueError(f"[{name}] must be a table with the lists `templates` and `concepts`: {error}") from error
    concepts = [" ".join(concept.split()) for concept in aspect.concepts]
    if not aspect.templates or any(_GAP not in template for template in aspect.templates):
        raise ValueError(f"[{name}] needs templates, each with {_GAP} where the concept goes")
    if len(concepts) < _FEWEST or not all(concepts):
        raise ValueError(f"[{name}] needs {_FEWEST} or more concepts, none of them empty, for one to stand out")
    repeated, times = Counter(map(str.casefold, concepts)).most_common(1)[0]  # CLIP reads lower case
    if times > 1:
        raise ValueError(f"[{name}] has {repeated!r} more than once")
    return [(Concept(name, each), [template.replace(_GAP, each) for template in aspect.templates]) for each in concepts]
