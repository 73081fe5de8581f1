"""A bundle: a folder of ONNX networks, with a manifest that says how to feed them and read their answers."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from artunmasked.policy import Policy
from artunmasked_client import ArtUnmaskedError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


class BundleError(ArtUnmaskedError):
    """A bundle cannot be opened, built or run."""

    code = "bundle"


class Geometry(msgspec.Struct, frozen=True, kw_only=True):
    """The sides, in pixels, of the embedder's square and the detector's tiles, and how many tiles it can weigh."""

    square: int
    tile: int
    max_tiles: int


class ClipView(msgspec.Struct, frozen=True, kw_only=True):
    """How an image is cut for CLIP, and the length of its embedding. Unless squashed, its middle square is read."""

    side: int
    squash: bool
    interpolation: Literal["bicubic", "bilinear"]
    length: int


class TensorSpec(msgspec.Struct, frozen=True, kw_only=True):
    """A tensor's numpy type and its shape, less the batch."""

    dtype: str
    shape: tuple[int, ...]


class NetworkSpec(msgspec.Struct, frozen=True, kw_only=True):
    """A network's tensors, and the file that holds it at each stored precision."""

    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    files: dict[str, str]


class Source(msgspec.Struct, frozen=True, kw_only=True):
    """Weights that went into the bundle."""

    name: str
    sha256: str
    licence: str


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """The contents of `manifest.json`."""

    format_version: int
    preset: str
    version: str
    fingerprint: str  # of the embedder's weights, preprocessing and projections; not of its precision
    sources: list[Source]
    geometry: Geometry
    networks: dict[str, NetworkSpec]
    policy: Policy
    clip: ClipView | None = None
    calibrates_itself: bool = False  # `policy` is then only where each gallery's calibration starts
    sha256: dict[str, str]  # of every other file in the folder


class _Header(msgspec.Struct):
    format_version: int


def short_hash(value: object) -> str:
    """Name a JSON-like value by its contents."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


@dataclass(frozen=True)
class Bundle:
    """An opened bundle."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path | str) -> "Bundle":
        """Read a bundle's manifest. Nothing else is loaded yet."""
        folder = Path(folder).absolute()
        try:
            text = (folder / MANIFEST).read_bytes()
            version = msgspec.json.decode(text, type=_Header).format_version
            if version > FORMAT_VERSION:
                raise BundleError(
                    f"the bundle {folder} has format {version}, from a later release: upgrade ArtUnmasked"
                )
            return cls(folder, msgspec.json.decode(text, type=Manifest))
        except (OSError, msgspec.DecodeError) as error:
            raise BundleError(f"{folder} is not a bundle ({error}): make one with `artunmasked export`") from error

    def read(self, name: str) -> bytes:
        """Return one of the bundle's files, checked against the manifest."""
        try:
            data = (self.folder / name).read_bytes()
        except OSError as error:
            raise BundleError(f"cannot read {name} in the bundle {self.folder}: {error.strerror}") from error
        if hashlib.sha256(data).hexdigest() != self.manifest.sha256[name]:
            raise BundleError(f"{name} in the bundle {self.folder} is damaged: delete the folder and export it again")
        return data
