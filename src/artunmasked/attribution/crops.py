"""Show an attribution's concepts, by cutting its examples out of the gallery's renditions."""

from pathlib import Path

from PIL import Image

from artunmasked.file_names import slug
from artunmasked.gallery import Gallery
from artunmasked_client import Attribution, Example


def crop(gallery: Gallery, example: Example) -> Image.Image | None:
    """Return an example's part of its work, or None if the work has been removed."""
    work = gallery.find(example.work)
    if work is None or (pixels := gallery.rendition(work.key)) is None:
        return None
    height, width = pixels.shape[:2]
    left, top, right, bottom = example.box
    left, top = min(round(left * width), width - 1), min(round(top * height), height - 1)
    right, bottom = max(round(right * width), left + 1), max(round(bottom * height), top + 1)
    return Image.fromarray(pixels[top:bottom, left:right])


def write_crops(gallery: Gallery, attribution: Attribution, folder: Path) -> None:
    """Write `<place>-<artist>/<number>-<concept>.png` for each example."""
    for place, artist in enumerate(attribution.artists, 1):
        theirs = folder / f"{place:02}-{slug(artist.artist)}"
        for number, example in enumerate(artist.examples, 1):
            if (image := crop(gallery, example)) is not None:
                theirs.mkdir(parents=True, exist_ok=True)
                image.save(theirs / f"{number:02}-{slug(example.concept)}.png")
