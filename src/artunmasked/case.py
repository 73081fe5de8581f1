"""An upload on its way to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from artunmasked.arrays import Floats
from artunmasked.intake.prepare import Prepared


@dataclass(frozen=True, kw_only=True)
class Case:
    """An upload with the evidence that every upload gets: one pass of the embedder, and one encoded tile."""

    source: str
    uploader: str | None
    upload: Prepared
    embedding: Floats  # [parts, width]
    patches: Floats  # [patches, width]
    first_tile: Floats  # [features]
    heat_maps: bool = False  # whether each match is to carry one
    shortlist: Sequence[str] = ()  # artists whose nearest works are also looked at
    licensed: Sequence[str] = ()  # artists whose works the uploader may use
