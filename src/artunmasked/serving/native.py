"""A model repository of a bundle's networks for Triton's own backends, which takes the Python models' place."""

from pathlib import Path
from typing import Literal

import msgspec

from artunmasked.bundle import Bundle, short_hash
from artunmasked.devices import Device
from artunmasked.serving.errors import ServeError

Backend = Literal["onnxruntime", "tensorrt"]
RECORD = "networks.json"


class NativeNetworks(msgspec.Struct, frozen=True, kw_only=True):
    """What a repository was made from, and for."""

    backend: Backend
    device: Device
    graphs: str  # as `name_graphs` gives it
    precisions: dict[str, str]  # by network

    @classmethod
    def read(cls, folder: Path, bundle: Bundle, device: Device) -> "NativeNetworks":
        """Return a repository's record, or raise `ServeError` if it does not suit this bundle and device."""
        advice = "make one with `artunmasked export DIR --backend NAME`"
        try:
            record = msgspec.json.decode((folder / RECORD).read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError) as error:
            raise ServeError(f"{folder} is not a repository of networks ({error}): {advice}") from error
        if record.graphs != name_graphs(bundle):
            raise ServeError(f"the networks in {folder} are not those of the bundle {bundle.folder}: {advice}")
        if record.device != device:
            raise ServeError(f"the networks in {folder} need --device {record.device}")
        return record

    @property
    def engines(self) -> dict[str, str]:
        return {name: f"triton-{self.backend}-{precision}" for name, precision in self.precisions.items()}


def name_graphs(bundle: Bundle) -> str:
    """Name a bundle's networks by their contents."""
    manifest = bundle.manifest
    return short_hash({name: manifest.sha256[spec.files["fp32"]] for name, spec in manifest.networks.items()})
