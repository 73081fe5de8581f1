"""What the pages share: their templates, which escape every value, and pictures held in the page itself."""

import base64
import io

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from artunmasked.arrays import Pixels

TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def picture_uri(pixels: Pixels, side: int = 640, quality: int = 85) -> str:
    """Return a picture, at most `side` pixels long, as a data URI."""
    picture, encoded = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(encoded, "WEBP", quality=quality, method=2)
    return f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def _probability(value: float) -> str:
    """Nothing rounds to never or always."""
    return "> 0.999" if value > 0.999 else "< 0.001" if value < 0.001 else f"{value:.3f}"


TEMPLATES.filters |= {
    "uri": picture_uri,
    "probability": _probability,
    "words": lambda name: name.replace("_", " "),
    "signed": lambda value: f"{value:+.2f}".replace("-", "\N{MINUS SIGN}"),
}
