"""What `serve` tells its models, through the `parameters` of their configurations."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

import msgspec

from artunmasked.devices import Device
from artunmasked.policy import Policy

_PARAMETER = "settings"
# Parameters of single models: the calls that may wait for one that callers enter by, and the seconds for a batch.
MAX_WAITING, MAX_SECONDS = "max_waiting", "max_seconds"


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """What every model of one server works from."""

    bundle: Path
    engines: dict[str, str]  # by network
    folder: Path | None = None  # the gallery's, or else
    url: str | None = None  # its database's, whose password is in the environment
    policy: Policy  # not its file, which may change after it was checked
    metrics: str = ""  # Triton's own, as HOST:PORT
    run: Path = Path()  # the private folder of this run of Triton
    max_waiting: int | None = None  # uploads, in place of what intake's configuration says
    barred: list[str] = []  # the ids of calls that have taken workers down
    device: Device = "cpu"
    networks: Path | None = None  # a repository of native models, in place of the Python ones

    @property
    def gallery(self) -> Path | str | None:
        return self.url or self.folder

    def to_parameters(self) -> dict[str, str]:
        """Write the settings as JSON. Paths are percent-encoded, since they need not be UTF-8."""
        return {_PARAMETER: msgspec.json.encode(self, enc_hook=lambda path: quote(os.fsencode(path))).decode()}

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, str]) -> "Settings":
        """Read what `to_parameters` wrote."""
        return msgspec.json.decode(
            parameters[_PARAMETER], type=cls, dec_hook=lambda _, text: Path(os.fsdecode(unquote_to_bytes(text)))
        )


def batch_parameter(network: str) -> str:
    """Name the parameter that tells a calling model a network's `max_batch_size`."""
    return f"{network}_max_batch_size"
