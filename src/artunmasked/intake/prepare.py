"""The intake stage: everything that later stages need from one upload's bytes."""

import hashlib
from dataclasses import dataclass, field

from artunmasked.arrays import Pixels
from artunmasked.bundle import Geometry
from artunmasked.intake import views
from artunmasked.intake.decode import decode
from artunmasked.provenance.declarations import read_declarations
from artunmasked_client.results import Declaration


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """One decoded upload. Its size is bounded, whatever the file's was."""

    sha256: str
    width: int
    height: int
    blank: bool
    overview: Pixels  # the whole image, for matching
    square: Pixels  # the whole image, as the embedder reads it
    tiles: Pixels  # [1 to max_tiles, side, side, 3], as the detector reads them
    provenance: list[Declaration] = field(default_factory=list)


def prepare(data: bytes, geometry: Geometry) -> Prepared:
    """Decode an upload, cut its views and read its declarations, or raise `ImageError`."""
    image = decode(data)
    overview = views.overview(image.pixels)
    return Prepared(
        sha256=hashlib.sha256(data).hexdigest(),
        width=image.width,
        height=image.height,
        blank=views.is_blank(overview),
        overview=overview,
        square=views.resize(overview, geometry.square, geometry.square),
        tiles=views.tiles(image.pixels, geometry.tile, geometry.max_tiles),
        provenance=read_declarations(data, image.metadata),
    )
