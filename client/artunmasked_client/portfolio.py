"""A set of images on its way to attribution. Each is reduced to its style, so a set never travels whole."""

import os
from collections.abc import Iterable
from typing import TypeVar

import msgspec

from artunmasked_client.attributions import Attribution, Skipped
from artunmasked_client.errors import ImageError, RequestError
from artunmasked_client.results import Failure
from artunmasked_client.uploads import Image, Upload

MAX_IMAGES = 20_000

Styled = bytes | Skipped
Many = TypeVar("Many")


def check_count(images: int) -> None:
    """Refuse a set that is past the limit."""
    if images > MAX_IMAGES:
        raise RequestError(f"a set may have {MAX_IMAGES:,} images: attribute a sample of them")


def as_set(images: Image | Upload | Many) -> list[Image | Upload] | Many:
    """Take a lone image for a set of one: a path would otherwise be read letter by letter."""
    return [images] if isinstance(images, bytes | str | os.PathLike | Upload) else images


def skipped(upload: Upload, error: ImageError) -> Skipped:
    return Skipped(source=upload.name, error=Failure(code=error.code, message=error.message))


class Portfolio:
    """The styles of the images that could be read, and the reasons for the others."""

    def __init__(self, outcomes: Iterable[Styled] = ()) -> None:
        self._outcomes: list[Styled] = []
        for outcome in outcomes:
            self.add(outcome)

    def add(self, outcome: Styled) -> None:
        self._outcomes.append(outcome)
        check_count(len(self._outcomes))

    @property
    def styles(self) -> bytes:
        return b"".join(each for each in self._outcomes if isinstance(each, bytes))

    def complete(self, attribution: Attribution) -> Attribution:
        """Add what was skipped to the attribution of the styles."""
        left_out = [each for each in self._outcomes if isinstance(each, Skipped)]
        return msgspec.structs.replace(attribution, skipped=left_out)
