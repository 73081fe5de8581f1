"""The text that a file carries beside its pixels: found while decoding, and unpacked only when asked for."""

import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from artunmasked.intake import containers
from artunmasked.intake.containers import Tag
from artunmasked.intake.profiles import Samples

MAX_TEXT_BYTES = 4 * 2**20  # a large ComfyUI graph has 0.2 MiB
# The names of texts that are not a PNG's own. XMP has this one in a PNG too.
XMP, MAKE, MODEL, COMMENT, HIDDEN = "XML:com.adobe.xmp", "EXIF make", "EXIF model", "user comment", "hidden in alpha"

_EXIF_TEXTS = {Tag.MAKE: MAKE, Tag.MODEL: MODEL, Tag.USER_COMMENT: COMMENT}
PNG_COMPRESSIBLE = (b"zTXt", b"iTXt")
_PNG_TEXTS = (*PNG_COMPRESSIBLE, b"tEXt", b"comf")  # the last is ComfyUI's, in an animated PNG
_MAX_PNG_TEXTS = 1000
_MAX_KEYWORD_BYTES = 80
_HIDDEN_PLAIN, _HIDDEN_GZIP = b"stealth_pnginfo", b"stealth_pngcomp"


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """A file's metadata, as it is stored."""

    exif: bytes = b""
    xmp: bytes = b""
    comment: bytes = b""  # a GIF's
    hidden: bytes = b""  # from `hidden_in_alpha`
    png_texts: Mapping[str, tuple[bytes, memoryview]] = field(default_factory=dict)  # by keyword: type and content
    has_c2pa: bool = False

    def texts(self, keywords: Collection[str]) -> dict[str, str]:
        """Return the PNG texts with these keywords and the texts named above, except the damaged and the huge."""
        found = {XMP: self.xmp, COMMENT: self.comment, HIDDEN: self.hidden}
        for keyword in self.png_texts.keys() & keywords:
            with suppress(zlib.error, ValueError):
                found[keyword] = _png_text(*self.png_texts[keyword])
        with suppress(EOFError):
            tags = containers.tiff_tags(self.exif)
            if Tag.EXIF in tags:
                tags |= containers.tiff_tags(self.exif, int(tags[Tag.EXIF][0]))
            found |= {name: bytes(tags[tag]) for tag, name in _EXIF_TEXTS.items() if tag in tags}
        return {name: _decoded(text) for name, text in found.items() if 0 < len(text) <= MAX_TEXT_BYTES}


def png_metadata(data: bytes) -> tuple[Metadata, bool]:
    """Return a PNG's metadata, and whether it has compressed text.

    Any of it may follow the pixels, where a streaming decoder finds it too late.
    """
    texts: dict[str, tuple[bytes, memoryview]] = {}
    exif, has_c2pa, compressed = b"", False, False
    for kind, content in containers.png_chunks(data):
        if kind == b"IDAT":
            continue
        if kind in _PNG_TEXTS and len(texts) < _MAX_PNG_TEXTS:
            keyword = bytes(content[:_MAX_KEYWORD_BYTES]).partition(b"\0")[0]
            texts.setdefault(keyword.decode("latin-1"), (kind, content[len(keyword) + 1 :]))
        elif kind == b"eXIf":
            exif = exif or bytes(content).removeprefix(containers.EXIF_HEADER)
        has_c2pa |= kind == b"caBX"
        compressed |= kind == b"zTXt" or (kind == b"iTXt" and b"\0\1" in bytes(content[: _MAX_KEYWORD_BYTES + 1]))
    return Metadata(exif=exif, png_texts=texts, has_c2pa=has_c2pa), compressed


def hidden_in_alpha(samples: Samples) -> bytes:
    """Return the text that NovelAI and Forge write down the columns, in the lowest bit of alpha."""

    def first_bytes(count: int) -> bytes:
        columns = samples[:, : 8 * count // len(samples) + 1, 3]
        return np.packbits(columns.T & 1).tobytes()[:count]

    start = len(_HIDDEN_GZIP) + 4  # after the signature comes the length, in bits
    if samples.shape[2] == 3 or (head := first_bytes(start))[:-4] not in (_HIDDEN_PLAIN, _HIDDEN_GZIP):
        return b""
    text = first_bytes(start + int.from_bytes(head[-4:], "big") // 8)[start:]
    with suppress(zlib.error):
        return _inflated(text) if head.startswith(_HIDDEN_GZIP) else text
    return b""


def _png_text(kind: bytes, content: memoryview) -> bytes:
    if kind == b"zTXt":
        return _inflated(content[1:])
    if kind == b"iTXt":
        _language, _translation, text = bytes(content[2:]).split(b"\0", 2)
        return _inflated(text) if content[0] else text
    return bytes(content)


def _inflated(packed: bytes | memoryview) -> bytes:
    """Inflate zlib or gzip, stopping just past the limit."""
    inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)
    text = inflater.decompress(packed, MAX_TEXT_BYTES + 1)
    return text if inflater.eof else b""


def _decoded(text: bytes) -> str:
    # An EXIF comment names its own encoding. In Latin-1 text, only the ASCII matters to us.
    name, encoding = (b"UNICODE\0", "utf-16-be") if text.startswith(b"UNICODE\0") else (b"ASCII\0\0\0", "utf-8")
    return text.removeprefix(name).decode(encoding, "replace").rstrip("\0")
