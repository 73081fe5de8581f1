"""Make one call to a server, within a deadline and with retries. Both clients run this code."""

import asyncio
import random
import time
from collections.abc import Iterator
from typing import Any

import msgspec
from tritonclient.grpc import InferInput

from artunmasked_client import protocol
from artunmasked_client.attributions import Attribution
from artunmasked_client.connection import Answer, Connection, bytes_input, flag_input, request_for
from artunmasked_client.errors import BusyError, DeadlineError, ImageError, ServerError, UnreachableError
from artunmasked_client.inquiries import ANSWERS, Inquiry
from artunmasked_client.portfolio import Portfolio, Styled, skipped
from artunmasked_client.results import Result
from artunmasked_client.uploads import Upload

_FIRST_PAUSE = 0.1  # seconds
_LONGEST_PAUSE = 2.0
_READY_TIMEOUT = 5.0


def pauses() -> Iterator[float]:
    """Yield the waits between attempts: doubling, and jittered so that refused callers do not return together."""
    longest = _FIRST_PAUSE
    while True:
        yield random.uniform(longest / 2, longest)
        longest = min(2 * longest, _LONGEST_PAUSE)


class Caller:
    """A connection, and the rules for how long to keep trying on it."""

    def __init__(self, address: str, *, timeout: float, retries: int, background: bool = False) -> None:
        if timeout <= 0 or retries < 0:
            raise ValueError("timeout must be above zero, and retries zero or more")
        self.connection = Connection(address)
        self._timeout = timeout
        self._retries = retries
        self._background = background

    async def screen(self, upload: Upload, timeout: float | None = None) -> Result:
        """Return an upload's result, or raise why there is none."""
        request = await asyncio.to_thread(request_for, upload)
        if self._background:
            request.append(flag_input(protocol.BACKGROUND))
        result = await self._call(protocol.MODEL, request, Result, timeout)
        return msgspec.structs.replace(result, source=upload.name)

    async def screen_or_report(self, upload: Upload) -> Result:
        """Turn a failure of this upload into its result. Raise only when every later upload would fail too."""
        try:
            return await self.screen(upload)
        except UnreachableError:
            raise
        except DeadlineError as error:
            if not await self.ready():
                address = self.connection.address
                raise UnreachableError(f"the server at {address} has stopped answering: restart it") from error
            return upload.failed(error)
        except (ImageError, ServerError) as error:
            return upload.failed(error)

    async def style(self, upload: Upload) -> Styled:
        """Only a bad image is skipped: a set that lost images to a server's troubles would get another answer."""
        try:
            image = bytes_input(protocol.IMAGE, await asyncio.to_thread(upload.read))
            return await self._call(protocol.STYLE_MODEL, [image], bytes)
        except ImageError as error:
            return skipped(upload, error)

    async def attribute(self, portfolio: Portfolio) -> Attribution:
        styles = bytes_input(protocol.STYLES, portfolio.styles)
        return portfolio.complete(await self._call(protocol.ATTRIBUTE_MODEL, [styles], Attribution))

    async def ask(self, inquiry: Inquiry) -> Any:
        request = [bytes_input(protocol.FILES[role], data) for role, data in inquiry.files.items()]
        request.append(bytes_input(protocol.QUESTION, msgspec.json.encode(inquiry.question)))
        return await self._call(protocol.COMPARE_MODEL, request, ANSWERS[inquiry.question.task])

    async def describe(self, upload: Upload, kind: type[Answer]) -> Answer:
        """Return what a gallery would keep of an image, in the server's own type for that."""
        return await self._call(protocol.DESCRIBE_MODEL, [bytes_input(protocol.IMAGE, upload.read())], kind)

    async def ready(self) -> bool:
        """Return whether the server answers, with the model loaded."""
        return await self.connection.ready(_READY_TIMEOUT)

    async def _call(
        self, model: str, request: list[InferInput], kind: type[Answer], timeout: float | None = None
    ) -> Answer:
        """No call changes anything, so repeats are safe."""
        allowed = self._timeout if timeout is None else timeout
        deadline = time.monotonic() + allowed
        retries, waits = self._retries, pauses()
        while True:
            pause = next(waits)
            try:
                return await self.connection.call(model, request, kind, deadline - time.monotonic())
            except (BusyError, UnreachableError) as error:
                # A busy server is making progress, so only the deadline ends the wait for it.
                if isinstance(error, UnreachableError):
                    retries = retries - 1 if error.retryable else -1
                elif self._background:
                    # Waiting for live traffic to ebb is no failure, however long it takes.
                    deadline = time.monotonic() + pause + allowed
                if retries < 0 or self._retries == 0 or time.monotonic() + pause >= deadline:
                    raise
                await asyncio.sleep(pause)
