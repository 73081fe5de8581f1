"""One reader a format, each on the library that holds the least of a large image in memory.

A reader looks only at the header; pixels are decoded when its rows are asked for. It raises `EOFError` for a
file that is cut short, and whatever its library raises for a damaged one.

Two things are avoided because only process-wide settings would tame them: `PIL.Image.open`, which has its own
pixel limit and warns about metadata, and libvips's operations other than loading, which cache their inputs.
"""

import io
import math
import struct
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import cv2
import numpy as np
import pillow_heif
import pyvips
from numpy.typing import NDArray
from PIL import BmpImagePlugin, GifImagePlugin, Image

from artunmasked.intake import containers, interlace
from artunmasked.intake.containers import Tag
from artunmasked.intake.formats import Format, check_pixels
from artunmasked.intake.metadata import PNG_COMPRESSIBLE, Metadata, png_metadata
from artunmasked.intake.profiles import CHANNELS, Samples, Space

Fetch = Callable[[int, int], Samples]  # the first row and how many; called from top to bottom

_MAX_INTERLACED_BYTES = 256 * 2**20  # decoding it whole takes twice this
_MAX_TIFF_CHANNELS = 16
_MAX_DCT_FACTOR = 8
# Encoders write about ten. Each is a pass over the whole image, so thousands in a small file would stall a worker.
_MAX_JPEG_SCANS = 256
_MAX_WEBP_CHUNKS = 10_000  # an animation has one for each frame
_JPEG_SPACES: dict[int, Space] = {1: "L", 3: "RGB", 4: "CMYK"}
_TIFF_RGB, _TIFF_YCBCR, _TIFF_LAB = 2, 6, 8
_TIFF_JPEG = (6, 7)
_SAMPLE_TYPES = {
    "uchar": "u1", "char": "i1", "ushort": "u2", "short": "i2", "uint": "u4", "int": "i4", "float": "f4", "double": "f8"
}  # fmt: skip


@dataclass(frozen=True)
class Rows:
    """An image's rows, and the factors by which the decoder has already reduced them."""

    fetch: Fetch
    across: int = 1
    down: int = 1


@dataclass(frozen=True, kw_only=True)
class Raster:
    """An image as it is stored. `rows` is told the reduction that is wanted, and may do part of it."""

    width: int
    height: int
    rows: Callable[[int], Rows]
    space: Space = "RGB"
    profile: bytes = b""
    orientation: int = 1  # as in EXIF
    metadata: Metadata = field(default_factory=Metadata)


def _jpeg(data: bytes) -> Raster:
    width, height, first_scan = containers.jpeg_frame(data)
    check_pixels(width, height)
    end = data.find(containers.JPEG_END, first_scan)
    if end < 0:
        raise EOFError
    if data.count(containers.JPEG_SCAN, first_scan, end) > _MAX_JPEG_SCANS:
        raise ValueError("too many scans")
    header = _load("jpeg", data, unlimited=True)
    space = _JPEG_SPACES[header.bands]

    def rows(factor: int) -> Rows:
        # Pillow's decoder is the quicker one, and this is the commonest upload.
        factor = min(factor, _MAX_DCT_FACTOR)
        size = math.ceil(header.width / factor), math.ceil(header.height / factor)
        image = Image.frombytes(space, size, data, "jpeg", "CMYK;I" if space == "CMYK" else space, "", factor, 0)
        samples = np.atleast_3d(np.asarray(image))
        # A file that was cut and then given an end marker is padded with mid-grey, with only a warning.
        if np.isin(samples[-1, -1], (127, 128)).all():
            try:
                deque(_scan(_load("jpeg", data, shrink=factor, fail_on="warning")), maxlen=0)
            except pyvips.Error:
                raise EOFError from None
        return Rows(lambda top, count: samples[top : top + count], factor, factor)

    return replace(_streamed(header, has_c2pa=data.find(b"jumdc2pa", 0, first_scan) > 0), rows=rows)


def _png(data: bytes) -> Raster:
    check_pixels(*containers.unpack(">II", data, 16))
    metadata, compressed = png_metadata(data)
    if compressed:  # the decoder would inflate every text, to a thousand times its size
        data = containers.png_without(data, PNG_COMPRESSIBLE)
    image = _load("png", data)
    raster = replace(_streamed(image), metadata=metadata)
    with suppress(EOFError, LookupError):
        tags = containers.tiff_tags(metadata.exif)
        raster = replace(raster, orientation=int(tags[Tag.ORIENTATION][0]))
    size = image.width * image.height * image.bands * np.dtype(_SAMPLE_TYPES[image.format]).itemsize
    if not image.get_typeof("interlaced"):
        return raster
    if size > _MAX_INTERLACED_BYTES:
        return replace(raster, rows=lambda _: _odd_rows(data))
    # Unless told to use memory, libvips would spill it to a temporary file.
    return replace(raster, rows=lambda _: Rows(_fetcher(_load("png", data, memory=True))))


def _odd_rows(data: bytes) -> Rows:
    pieces, piece = interlace.odd_rows(data), io.BytesIO()

    def read(length: int) -> bytes:
        nonlocal piece
        if not (some := piece.read(length)):
            with suppress(zlib.error):  # an exception cannot pass through libvips, which fails on the early end
                piece = io.BytesIO(next(pieces, b""))
            some = piece.read(length)
        return some

    source = pyvips.SourceCustom()
    source.on_read(read)
    return Rows(_fetcher(_load("png", source)), down=2)


def _webp(data: bytes) -> Raster:
    containers.require(data, 8 + containers.unpack("<I", data, 4)[0])
    return replace(
        _streamed(_load("webp", data), has_c2pa=b"C2PA" in islice(containers.webp_chunks(data), _MAX_WEBP_CHUNKS)),
        rows=lambda factor: Rows(_fetcher(_load("webp", data, scale=1 / factor)), factor, factor),
    )


def _avif(data: bytes) -> Raster:
    has_c2pa = containers.check_boxes(data)
    # Here and in HEIC the decoder applies the container's rotation. EXIF only repeats it.
    return replace(_streamed(_load("heif", data, unlimited=True), has_c2pa=has_c2pa), orientation=1)


def _heic(data: bytes) -> Raster:
    has_c2pa = containers.check_boxes(data)
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=True, remove_stride=False)
    image = file[file.primary_index]
    width, height = image.size

    def fetch(top: int, count: int) -> Samples:
        padded = np.frombuffer(image.data, np.uint8, count * image.stride, top * image.stride).reshape(count, -1)
        if image.mode.endswith(";16"):  # deep grey is not converted for us
            padded = _high_bytes(padded.view("<u2"))
        channels = len(image.mode.removesuffix(";16"))
        samples = padded[:, : width * channels].reshape(count, width, channels)
        return np.asarray(cv2.cvtColor(samples, cv2.COLOR_mRGBA2RGBA)) if image.mode == "RGBa" else samples

    profile: Any = image.info.get("icc_profile", b"")
    space: Space = "RGB" if image.mode.startswith("RGB") else "L"
    info: Any = image.info
    exif = (info.get("exif") or b"").removeprefix(containers.EXIF_HEADER)
    metadata = Metadata(exif=exif, xmp=info.get("xmp") or b"", has_c2pa=has_c2pa)
    return Raster(
        width=width, height=height, rows=lambda _: Rows(fetch), space=space, profile=profile, metadata=metadata
    )


def _tiff(data: bytes) -> Raster:
    tags = containers.tiff_tags(data)
    check_pixels(int(tags[Tag.WIDTH][0]), int(tags[Tag.HEIGHT][0]))
    for offsets, lengths in (Tag.STRIP_OFFSETS, Tag.STRIP_LENGTHS), (Tag.TILE_OFFSETS, Tag.TILE_LENGTHS):
        if offsets in tags and lengths in tags:
            containers.require(data, int((tags[offsets].astype(np.uint64) + tags[lengths]).max()))
    photometric = tags.get(Tag.PHOTOMETRIC, ())
    lab = _TIFF_LAB in photometric
    stored = bytearray(data) if lab else data
    if lab:  # labelled as RGB, the samples come through as they are, not in libvips's own Lab packings
        containers.tiff_tags(stored)[Tag.PHOTOMETRIC][0] = _TIFF_RGB

    image = _load("tiff", stored, unlimited=True)
    if image.bands > _MAX_TIFF_CHANNELS:
        raise ValueError("too many channels")
    raster = _streamed(image, has_c2pa=Tag.C2PA in tags)
    space: Space = "LAB" if lab else raster.space
    if _TIFF_YCBCR in photometric and tags.get(Tag.COMPRESSION, [1])[0] not in _TIFF_JPEG:
        space = "YCbCr" if max(tags.get(Tag.SUBSAMPLING, [2])) == 1 else space  # libvips converts all other kinds
    # An extra channel is transparency only if it says so. Editors save selections there too.
    channels = CHANNELS[raster.space] + bool(tags.get(Tag.EXTRA_SAMPLES, [1])[0])

    def rows(_: int) -> Rows:
        fixed_range = lab or image.format in ("uchar", "ushort")
        fetch = _fetcher(image, None if fixed_range else _white_level(_load("tiff", stored, unlimited=True)))
        return Rows(lambda top, count: fetch(top, count)[..., :channels])

    return replace(raster, rows=rows, space=space)


class _FirstFrame(GifImagePlugin.GifImageFile):
    """A GIF that is never disposed of, for which Pillow would set a second canvas aside."""

    disposal_method = property(lambda _: 0, lambda _, __: None)


def _gif(data: bytes) -> Raster:
    size = containers.gif_canvas(data)
    check_pixels(*size)
    # Left to grow the canvas itself, Pillow would apply its own pixel limit.
    image = _FirstFrame(io.BytesIO(data[:6] + struct.pack("<2H", *size) + data[10:]))
    has_c2pa = data.find(b"C2PA_GIF", 0, image.tile[0].offset) > 0
    return replace(_held(image), metadata=Metadata(comment=image.info.get("comment", b""), has_c2pa=has_c2pa))


def _bmp(data: bytes) -> Raster:
    (start,) = containers.unpack("<I", data, 10)
    containers.require(data, start)
    image = BmpImagePlugin.BmpImageFile(io.BytesIO(data))
    check_pixels(*image.size)
    if image.tile[0].codec_name == "raw":
        stride = image.tile[0].args[1]  # type: ignore[index]
        containers.require(data, start + int(stride) * image.height)
    else:
        containers.require(data, start + containers.unpack("<I", data, 34)[0])
    return _held(image)


READERS: dict[Format, Callable[[bytes], Raster]] = {
    "JPEG": _jpeg,
    "PNG": _png,
    "WebP": _webp,
    "AVIF": _avif,
    "HEIC": _heic,
    "TIFF": _tiff,
    "GIF": _gif,
    "BMP": _bmp,
}


def _held(image: Image.Image) -> Raster:
    """Read through Pillow, which holds the whole image, but at one byte a pixel if it has a palette."""

    def fetch(top: int, count: int) -> Samples:
        band = image.crop((0, top, image.width, top + count))
        return np.asarray(band.convert("RGBA" if image.has_transparency_data else "RGB"))

    return Raster(width=image.width, height=image.height, rows=lambda _: Rows(fetch))


def _load(loader: str, data: Any, fail_on: str = "error", **options: Any) -> pyvips.Image:
    """Open bytes or a source with one named loader, so that libvips never picks one of its others."""
    source = data if isinstance(data, pyvips.Source) else pyvips.Source.new_from_memory(data)
    image = pyvips.Operation.call(f"{loader}load_source", source, access="sequential", fail_on=fail_on, **options)
    image._references.append(source)  # pyvips does not keep a source's bytes and callbacks alive for us
    return image


def _streamed(image: pyvips.Image, *, has_c2pa: bool = False) -> Raster:
    def block(name: str) -> bytes:
        return bytes(image.get(name)) if image.get_typeof(name) else b""

    exif = block("exif-data").removeprefix(containers.EXIF_HEADER)
    return Raster(
        width=image.width,
        height=image.height,
        rows=lambda _: Rows(_fetcher(image)),
        space="CMYK" if image.interpretation == "cmyk" else "RGB" if image.bands >= 3 else "L",
        profile=block("icc-profile-data"),
        orientation=image.get("orientation") if image.get_typeof("orientation") else 1,
        metadata=Metadata(exif=exif, xmp=block("xmp-data"), has_c2pa=has_c2pa),
    )


def _fetcher(image: pyvips.Image, white: float | None = None) -> Fetch:
    """Read rows as 8 bits. Samples other than unsigned 8- and 16-bit ones need their white level."""
    region = pyvips.Region.new(image)

    def fetch(top: int, count: int) -> Samples:
        samples = _raw_rows(image, region, top, count)
        if white is not None:
            return np.asarray(np.nan_to_num(samples.clip(0, white) / white * 255).round(), np.uint8)
        return samples.view(np.uint8) if samples.itemsize == 1 else _high_bytes(samples)

    return fetch


def _high_bytes(samples: NDArray[np.uint16]) -> Samples:
    return (samples >> 8).astype(np.uint8)


def _raw_rows(image: pyvips.Image, region: pyvips.Region, top: int, count: int) -> NDArray[Any]:
    buffer = region.fetch(0, top, image.width, count)
    return np.frombuffer(buffer, _SAMPLE_TYPES[image.format]).reshape(count, image.width, image.bands)


def _scan(image: pyvips.Image) -> Iterator[NDArray[Any]]:
    region = pyvips.Region.new(image)
    return (_raw_rows(image, region, top, 1) for top in range(image.height))


def _white_level(image: pyvips.Image) -> float:
    """Guess the range of float or signed samples, which TIFF leaves open. Highlights may overshoot it."""
    peak = max(float(row.max(initial=0, where=np.isfinite(row))) for row in _scan(image))
    return next((level for level, most in ((1, 16), (255, 510), (65_535, 65_535)) if peak <= most), peak)
