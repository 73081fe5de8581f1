"""What attribution says about a set of images. The server's JSON is these types, field for field."""

import msgspec

from artunmasked_client.results import Failure, Versions


class Tag(msgspec.Struct, frozen=True, kw_only=True):
    """One or more concepts that occur together, both in the set's images and in an artist's works.

    `rarity` is how many of the gallery's artists have it. The frequencies are shares of the images and of the works.
    """

    name: str
    rarity: int
    set_frequency: float
    artist_frequency: float


class Example(msgspec.Struct, frozen=True, kw_only=True):
    """Where one of the artist's works shows a concept, as a box in its unit square."""

    concept: str
    work: str
    box: tuple[float, float, float, float]  # left, top, right, bottom


class RankedArtist(msgspec.Struct, frozen=True, kw_only=True):
    """An artist, the probability that the set is in their style, and the reasons.

    `similarity` is the classifier's cosine. `tag_score` is TagMatch's: lower is closer, and None is no shared tag.
    """

    artist: str
    score: float
    tags: list[Tag]
    attributes: list[Tag]
    examples: list[Example]
    similarity: float
    tag_score: float | None
    works: int


class Skipped(msgspec.Struct, frozen=True, kw_only=True):
    """An image that was left out of its set, and why."""

    source: str
    error: Failure


class Attribution(msgspec.Struct, frozen=True, kw_only=True):
    """The gallery's nearest artists, best first. Unless `in_gallery`, the set is taken to be by none of them.

    `probability` is that of its being by any artist in the gallery. `images` counts the different ones that were read.
    Unless `calibrated`, the scores only rank, and `in_gallery` is false for want of a threshold.
    """

    artists: list[RankedArtist]
    in_gallery: bool
    probability: float
    calibrated: bool = True
    images: int
    skipped: list[Skipped] = []
    versions: Versions

    @property
    def shortlist(self) -> list[str]:
        """The artists' names, as `screen` takes them."""
        return [each.artist for each in self.artists]
