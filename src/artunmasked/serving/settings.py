"""What `serve` tells its models, through the `parameters` of their configurations."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The bundle's folder, the engine to run it on, the gallery's folder if there is one, and the metrics' address."""

    bundle: Path
    engine: str
    gallery: Path | None
    metrics: str

    def to_parameters(self) -> dict[str, str]:
        """Write the settings as text. Paths are percent-encoded, since they need not be UTF-8."""
        return {name: quote(os.fsencode(value), safe="/:,") for name, value in vars(self).items() if value is not None}

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, str]) -> "Settings":
        """Read what `to_parameters` wrote."""
        values = {name: os.fsdecode(unquote_to_bytes(value)) for name, value in parameters.items()}
        gallery = Path(values["gallery"]) if "gallery" in values else None
        return cls(bundle=Path(values["bundle"]), engine=values["engine"], gallery=gallery, metrics=values["metrics"])


def batch_parameter(network: str) -> str:
    """Name the parameter that tells decide a network's `max_batch_size`."""
    return f"{network}_max_batch_size"
