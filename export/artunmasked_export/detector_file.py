"""A trained detector as one safetensors file: its weights, its thresholds, and the embedder that it goes with."""

from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from artunmasked.bundle import BundleError
from artunmasked.policy import DetectionPolicy
from artunmasked_export.networks.detector import DetectorNetworks

BACKBONE = "tile_encoder.backbone."
_KEY = "artunmasked"


class Header(msgspec.Struct, frozen=True, kw_only=True):
    """What the file says beside its tensors. Unless it has its `own_backbone`, it uses the published one."""

    embedder: str
    own_backbone: bool
    policy: DetectionPolicy


def save_detector(networks: DetectorNetworks, header: Header, path: Path) -> None:
    """Write a detector."""
    state = {
        name: tensor.cpu().contiguous()
        for name, tensor in networks.state_dict().items()
        if header.own_backbone or not name.startswith(BACKBONE)
    }
    save_file(state, path, {_KEY: msgspec.json.encode(header).decode()})


def read_header(path: Path) -> Header:
    """Return a detector's header, or raise `BundleError`."""
    try:
        with safe_open(path, "numpy") as stored:
            return msgspec.json.decode((stored.metadata() or {}).get(_KEY, ""), type=Header)
    except (OSError, SafetensorError, msgspec.DecodeError) as error:
        raise BundleError(
            f"{path} is not a detector ({error}): name the detector.safetensors that `artunmasked train` wrote"
        ) from error
