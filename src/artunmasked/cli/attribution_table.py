"""Show an attribution to a person."""

from artunmasked.cli.terminal import counted, emit, printable
from artunmasked_client import Attribution, RankedArtist, Tag

_EXPLAINED = 3  # artists
_REASONS = 3  # tags, attributes and examples for each
_INDENT = " " * 29


def conclusion(attribution: Attribution) -> str:
    """Say in one sentence whose style it is."""
    images = counted(attribution.images, "image")
    if attribution.artists and not attribution.calibrated:
        nearest = attribution.artists[0].artist
        return f"The style of {images} is nearest that of {nearest}. Whether it is theirs, or nobody's, is not judged."
    if not attribution.in_gallery:
        return f"The style of {images} is not clearly that of anyone in the gallery."
    best = attribution.artists[0]
    return f"The style of {images} is most like that of {best.artist} ({best.score:.2f})."


def show_attribution(attribution: Attribution) -> None:
    emit(printable(conclusion(attribution)))
    if attribution.artists:
        emit("\nSCORE  SIMILARITY  WORKS   ARTIST")
    for place, artist in enumerate(attribution.artists):
        emit(f"{artist.score:<7.2f}{artist.similarity:<12.2f}{artist.works:<8}{printable(artist.artist)}")
        for reason in _reasons(artist) if place < _EXPLAINED else ():
            emit(_INDENT + printable(reason))


def _reasons(artist: RankedArtist) -> list[str]:
    tags = [*artist.tags[:_REASONS], *artist.attributes[:_REASONS]]
    return [*map(_tag, tags), *(f"see {each.work} for {each.concept}" for each in artist.examples[:_REASONS])]


def _tag(tag: Tag) -> str:
    shares = f"{tag.set_frequency:.0%} of these, {tag.artist_frequency:.0%} of theirs"
    return f"{tag.name} ({shares}; {counted(tag.rarity, 'artist')})"
