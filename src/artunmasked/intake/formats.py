"""Which images we accept: their formats, told from the bytes, and their sizes."""

import re
from typing import Literal, get_args

from artunmasked_client.errors import ImageError

Format = Literal["JPEG", "PNG", "WebP", "AVIF", "HEIC", "TIFF", "GIF", "BMP"]

MAX_PIXELS = 270_000_000  # admits 16,384 x 16,384
MAX_SIDE = 1_000_000  # libpng's own limit

_HEAD_BYTES = 1024
_SIGNATURES: dict[Format, bytes] = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WebP": rb"RIFF....WEBP",
    # Either may lead with a generic brand, and name its codec only among the compatible ones.
    "AVIF": rb"....ftyp(?:....){0,8}avi[fs]",
    "HEIC": rb"....ftyp(?:....){0,8}(?:hei[cxms]|hev[cx]|m[is]f1)",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
}
# Known only so that the error can name them. No decoder ever sees these.
_REFUSED = {
    "a PDF document": rb"%PDF",
    "a PostScript document": rb"%!PS|\xc5\xd0\xd3\xc6",
    "an HTML page": rb"(?i)\s*<(?:!doctype html|html)",
    "an SVG drawing": rb"(?:\xef\xbb\xbf)?\s*(?:<.*)?<svg",
    "a Photoshop document": rb"8BPS",
    "a JPEG XL image": rb"\xff\x0a|....JXL ",
    "a JPEG 2000 image": rb"\xff\x4f\xff\x51|....jP  ",
    "an icon": rb"\x00\x00\x01\x00[^\x00]\x00",
    "a ZIP archive": rb"PK\x03\x04",
    "a video": rb"....ftyp(?:iso|mp4|qt|M4V)|\x1a\x45\xdf\xa3|RIFF....AVI ",
}


def identify(data: bytes) -> Format:
    """Return the format of a file, or raise `ImageError` if it is not one of ours."""
    head = data[:_HEAD_BYTES]
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return name
    what = next((what for what, sign in _REFUSED.items() if re.match(sign, head, re.DOTALL)), None)
    cause = f"the file is {what}, not a supported image" if what else "the file is not an image in a supported format"
    raise ImageError("not_an_image", f"{cause}; use one of {', '.join(get_args(Format))}")


def check_pixels(width: int, height: int) -> None:
    """Refuse an image that is past the limit."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        limit = f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} pixels a side"
        raise ImageError("too_many_pixels", f"the image is {width:,} x {height:,}, past the limit of {limit}")
