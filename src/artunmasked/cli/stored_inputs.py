"""The inputs of `artunmasked backfill`, which may be in S3 as well as on a disk."""

import hashlib
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from artunmasked.backfill import storage
from artunmasked.backfill.plan import Item
from artunmasked.cli.errors import UsageError
from artunmasked.cli.inputs import Input, Inputs
from artunmasked.cli.manifest import Manifest
from artunmasked.cli.spill import SpilledSet
from artunmasked.cli.walk import identity, is_stray
from artunmasked.locations import Location


class StoredInputs:
    """A manifest's rows, then the other files at or below some places."""

    def __init__(
        self,
        places: list[str],
        manifest: str | None,
        *,
        uploader: str | None,
        ours: Iterable[Location | None],
        scratch: Path,
    ) -> None:
        """A manifest in S3 is copied into `scratch`."""
        if not places and manifest is None:
            raise UsageError("there is nothing to read: name folders or s3:// prefixes, or give --manifest")
        self._places, self._manifest_place, self._uploader = places, manifest, uploader
        self._ours = [*ours, manifest]
        self._manifest = None
        if manifest is not None and storage.is_s3(manifest):
            copy = scratch / (posixpath.basename(manifest) or "manifest")
            with copy.open("wb") as file:
                file.writelines(storage.chunks(manifest))
            self._manifest = Manifest(copy, "uploader")
        elif manifest is not None:
            self._manifest = Manifest(Path(manifest), "uploader")

    def name(self) -> list[object]:
        """Return what tells these inputs from others, without listing them."""
        contents = hashlib.sha256()
        for chunk in storage.chunks(str(self._manifest.file)) if self._manifest else ():
            contents.update(chunk)
        return [[storage.absolute(place).rstrip("/") for place in self._places], contents.hexdigest(), self._uploader]

    def __iter__(self) -> Iterator[Item]:
        listed = SpilledSet()
        for item in self._listed():
            if self._places:
                listed.update([_whatever_its_name(item.place)])
            yield item
        for place in self._places:
            found = self._in_s3(place) if storage.is_s3(place) else self._on_disk(place)
            yield from (item for item in found if not self._manifest or _whatever_its_name(item.place) not in listed)

    def _listed(self) -> Iterator[Item]:
        home = self._manifest_place or ""
        any_there = first = None
        for row in self._manifest or ():
            item = self._item(Input(row.path, row.name, row))
            if storage.is_s3(row.cell) or storage.is_s3(home):
                relative = row.cell.replace("\\", "/").removeprefix("./")
                place = row.cell if storage.is_s3(row.cell) else storage.below(posixpath.dirname(home), relative)
                if not row.cell.startswith("/"):
                    item = item._replace(source=row.id or place, place=place)
            first = first or item
            any_there = any_there or storage.is_s3(item.place) or row.path.exists()
            yield item
        if first and not any_there:
            raise UsageError(f"cannot open {first.place}, nor any other file that {home} lists, from its own folder")

    def _on_disk(self, place: str) -> Iterator[Item]:
        inputs = Inputs([Path(place)], None, ours=[each for each in self._ours if not storage.is_s3(str(each))])
        inputs.require_any()
        yield from map(self._item, inputs)

    def _in_s3(self, place: str) -> Iterator[Item]:
        ours = tuple(storage.below(str(each), "") for each in self._ours)
        found = [("", place)] if storage.is_object(place) else storage.objects_below(place)
        empty = True
        for name, address in found:
            if not any(map(is_stray, name.split("/"))) and not f"{address}/".startswith(ours):
                empty = False
                yield Item(address, address, self._uploader)
        if empty:
            raise UsageError(f"found no files in {place}")

    def _item(self, found: Input) -> Item:
        upload = replace(found, error=None).upload(self._uploader)  # the worker will meet the same error
        return Item(upload.name, str(found.path.absolute()), upload.uploader)


def _whatever_its_name(place: str) -> str:
    return place if storage.is_s3(place) else str(identity(Path(place)) or place)
