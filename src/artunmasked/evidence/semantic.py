"""The semantic channel: what the networks make of an image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from artunmasked.arrays import Floats, Pixels
from artunmasked.attribution.concepts import Seen
from artunmasked.attribution.measured import MeasuredAttributes
from artunmasked.attribution.space import LearnedConcepts
from artunmasked.attribution.styles import StyleEncoder
from artunmasked.bundle import Bundle
from artunmasked.evidence.canvas import Canvas, correlation, cosine
from artunmasked.evidence.gauges import Gauge
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked.matching.encoder import View, WorkEncoder
from artunmasked.runtime.network import EMBEDDER, Networks
from artunmasked_client import ImageError
from artunmasked_client.comparisons import Words
from artunmasked_sparse_ops import INDEX_TAGS, NONE, atomic_tags

_TERMS_SHOWN = 5


class Captioner(Protocol):
    """Puts pictures into words. `artunmasked_export.captions.Blip` is one."""

    @property
    def name(self) -> str:
        """Says which models these are, with a hash of their weights."""
        ...

    def caption(self, image: Pixels) -> str: ...

    def embed(self, sentence: str) -> Floats: ...


@dataclass(frozen=True)
class Sight:
    """An image as all three channels see it. `readings` keeps what the metrics have taken from it."""

    canvas: Canvas
    view: View
    embedding: Floats
    patches: Floats
    tags: frozenset[str]
    lexicon: Floats | None  # its score for each written term
    caption: str | None
    caption_vector: Floats | None
    readings: dict[object, Any] = field(default_factory=dict, init=False)


class Observer:
    """Runs the networks. A bundle whose concepts are written terms, as CLIP's are, gives a style lexicon too."""

    def __init__(self, bundle: Bundle, networks: Networks, captioner: Captioner | None = None) -> None:
        self.encoder = WorkEncoder(bundle, networks[EMBEDDER])
        self.captioner = captioner
        self._embedder, self._side = networks[EMBEDDER], bundle.manifest.geometry.square
        self._source = StyleEncoder.of(bundle, networks).sources["tags"]
        self._terms = np.array(list(map(str, self._source.concepts)))
        self._aspects = np.array([concept.aspect for concept in self._source.concepts])
        self.has_lexicon = not isinstance(self._source, LearnedConcepts)

    def read(self, data: bytes) -> Sight:
        """Look at a file, or raise `ImageError`."""
        overview = views.overview(decode(data).pixels)
        if views.is_blank(overview):
            raise ImageError("blank", "the image is blank, so there is nothing to compare")
        return self.look([overview])[0]

    def look(self, images: Sequence[Pixels]) -> list[Sight]:
        outputs = self._embedder({"pixels": np.stack([views.resize(one, self._side, self._side) for one in images])})
        seen = list(map(Seen, images, outputs["embedding"], outputs["patches"]))
        scores = self._source.score(seen)
        sights = []
        for one, row, tags in zip(seen, scores, atomic_tags(scores, self._aspects, top=INDEX_TAGS), strict=True):
            caption = self.captioner.caption(one.overview) if self.captioner else None
            sights.append(
                Sight(
                    canvas=Canvas(one.overview),
                    view=self.encoder.view(one.overview, one.embedding, one.patches),
                    embedding=one.embedding,
                    patches=one.patches,
                    tags=frozenset(self._terms[tags[tags != NONE]].tolist()),
                    lexicon=row if self.has_lexicon else None,
                    caption=caption,
                    caption_vector=self.captioner.embed(caption or "") if self.captioner else None,
                )
            )
        return sights

    def words(self, upload: Sight, reference: Sight) -> Words:
        lexicon = captions = None
        if upload.lexicon is not None and reference.lexicon is not None:
            lexicon = self._top_terms(upload.lexicon), self._top_terms(reference.lexicon)
        if upload.caption is not None and reference.caption is not None:
            captions = upload.caption, reference.caption
        measured = MeasuredAttributes()
        levels = measured.score([Seen(one.view.pixels, one.embedding, one.patches) for one in (upload, reference)])
        shared = [str(measured.concepts[level]) for level in np.flatnonzero(levels.all(axis=0))]
        return Words(
            shared_tags=sorted(upload.tags & reference.tags),
            shared_attributes=shared,
            lexicon=lexicon,
            captions=captions,
        )

    def _top_terms(self, scores: Floats) -> list[str]:
        return [str(term) for term in self._terms[np.argsort(-scores, kind="stable")[:_TERMS_SHOWN]]]


GAUGES: dict[str, Gauge[Sight]] = {
    "embedding_cosine": Gauge("Embedding cosine", "overall subject", lambda sight: sight.view.vector, cosine),
    "patch_cosine": Gauge("Mean patch cosine", "what is shown in each place", lambda sight: sight.view.tokens, cosine),
    "shared_tags": Gauge(
        "Share of tags in common",
        "style",
        lambda sight: sight.tags,
        lambda first, second: len(first & second) / max(1, len(first | second)),
    ),
    "lexicon": Gauge("Agreement on the style lexicon", "style", lambda sight: sight.lexicon, correlation),
    "captions": Gauge("Cosine of captions", "how they are described", lambda sight: sight.caption_vector, cosine),
}
