"""An image's style: the small record that a gallery keeps of each work, and that a set is attributed from."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from artunmasked.attribution.concepts import ConceptSource, Seen
from artunmasked.attribution.measured import ASPECTS, MeasuredAttributes
from artunmasked.attribution.recipe import Recipe, SourceName
from artunmasked.attribution.space import SPACE, LearnedConcepts, StyleSpace
from artunmasked.attribution.written import WrittenConcepts
from artunmasked.bundle import Bundle
from artunmasked.intake.prepare import Prepared
from artunmasked.runtime.network import Networks
from artunmasked_client import ImageError, RequestError
from artunmasked_sparse_ops import INDEX_TAGS, NONE, atomic_tags
from artunmasked_sparse_ops.arrays import Floats, Integers

Styles = NDArray[Any]  # records with the fields of `StyleEncoder.record`
BOX_STEPS = 240

_SOURCES: dict[SourceName, Callable[[Bundle, Networks], ConceptSource]] = {
    "learned": lambda bundle, _: LearnedConcepts(StyleSpace.from_bytes(bundle.read(SPACE))),
    "written": WrittenConcepts,
}


class StyleEncoder:
    """Writes and reads the styles of one encoder. They all have one length, and a set is its styles end to end."""

    def __init__(self, fingerprint: str, space: StyleSpace, source: ConceptSource) -> None:
        self._fingerprint, self._space = fingerprint.encode(), space
        self.sources: dict[str, ConceptSource] = {"tags": source, "attributes": MeasuredAttributes()}
        self.record: np.dtype[Any] = np.dtype(
            [
                ("fingerprint", f"S{len(self._fingerprint)}"),
                ("vector", "<f2", (space.axes.shape[1],)),
                ("tags", "<i2", (INDEX_TAGS,)),  # strongest first
                ("boxes", "u1", (INDEX_TAGS, 4)),  # in BOX_STEPS of a side
                ("attributes", "<i2", (ASPECTS,)),
            ]
        )

    @classmethod
    def of(cls, bundle: Bundle, networks: Networks) -> "StyleEncoder":
        """Load a bundle's encoder. `networks` are for a source of concepts that runs one of its own."""
        source = _SOURCES[Recipe.of(bundle).concepts](bundle, networks)
        return cls(bundle.manifest.fingerprint, StyleSpace.from_bytes(bundle.read(SPACE)), source)

    def describe(self, images: Sequence[Seen]) -> list[bytes]:
        """Return each image's style."""
        if not images:
            return []
        styles = np.zeros(len(images), self.record)
        styles["fingerprint"] = self._fingerprint
        for field, source in self.sources.items():
            styles[field] = _tags(source, images, top=styles[field].shape[1])
        for style, image in zip(styles, images, strict=True):
            tagged = style["tags"] != NONE
            style["vector"] = self._space.vector(image.embedding)
            style["boxes"][tagged] = np.rint(BOX_STEPS * self.sources["tags"].locate(image, style["tags"][tagged]))
        return [style.tobytes() for style in styles]

    def describe_upload(self, upload: Prepared, embedding: Floats, patches: Floats) -> bytes:
        """Return an upload's style, or raise `ImageError`."""
        if upload.blank:
            raise ImageError("blank", "the image is blank, so it has no style")
        return self.describe([Seen(upload.overview, embedding, patches)])[0]

    def read(self, data: bytes) -> Styles:
        """Read styles, or raise `RequestError` if this encoder could not have written them."""
        styles = np.frombuffer(data, self.record, len(data) // self.record.itemsize)
        if styles.nbytes != len(data) or (styles["fingerprint"] != self._fingerprint).any():
            raise RequestError("the styles are cut short or from another bundle: send the images again")
        known = (np.isin(styles[field], range(NONE, len(each.concepts))) for field, each in self.sources.items())
        if not (all(map(np.all, known)) and np.isfinite(styles["vector"]).all()):
            raise RequestError("the styles are damaged: send the images again")
        return styles


def _tags(source: ConceptSource, images: Sequence[Seen], top: int) -> Integers:
    return atomic_tags(source.score(images), np.array([concept.aspect for concept in source.concepts]), top=top)
