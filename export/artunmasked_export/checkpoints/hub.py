"""A published model's files, in a local folder or on the Hugging Face hub."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from artunmasked.bundle import BundleError, Source

Config = TypeVar("Config")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def download(repository: str, name: str) -> Path:
    """Return a file from the hub's cache, fetching it if need be."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the library is imported
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def file_hash(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(2**24):
            digest.update(chunk)
    return digest.hexdigest()


@dataclass(frozen=True)
class Release:
    """A model at `place`: a folder if there is one of that name, and else a hub's `owner/name`."""

    place: str

    def file(self, *names: str) -> Path:
        """Return the first of these files that the model has, or raise `BundleError`."""
        if Path(self.place).is_dir():
            for name in names:
                if (path := Path(self.place, name)).is_file():
                    return path
            raise BundleError(f"{self.place} has no {' or '.join(names)}: download the model's files into it")
        if not _HUB_NAME.fullmatch(self.place):
            raise BundleError(f"{self.place} is neither a folder nor a model's owner/name on the Hugging Face hub")
        causes = []
        for name in names:
            try:
                return download(self.place, name)
            except Exception as error:  # the hub client's failures share no base class
                causes.append(" ".join(str(error).split()))
        raise BundleError(
            f"there is no folder {self.place}, and the hub did not give its {names[0]} ({causes[0]}). If the model is "
            "gated, accept its licence and set HF_TOKEN. Without network access, name a folder that holds its files"
        )

    def config(self, name: str, kind: type[Config]) -> Config:
        """Read one of the model's JSON files."""
        path = self.file(name)
        try:
            return msgspec.json.decode(path.read_text("utf-8-sig"), type=kind)
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise BundleError(f"{path} does not describe a model that can be exported: {error}") from error

    def source(self, weights: Path, licence: str) -> Source:
        """Return what a manifest says of the model. It names no folder above the model's own."""
        name = Path(self.place).resolve().name if Path(self.place).is_dir() else self.place
        return Source(name=name, sha256=file_hash(weights), licence=licence)
