"""Make one call to a server, within a deadline and with retries. Both clients run this code."""

import asyncio
from typing import Any

import msgspec
from tritonclient.grpc import InferInput

from artunmasked_client import metrics, protocol
from artunmasked_client.addresses import Address, Addresses, Credentials, each_of
from artunmasked_client.attributions import Attribution
from artunmasked_client.connection import Answer, Connection, bytes_input, flag_input, request_for
from artunmasked_client.errors import (
    ArtUnmaskedError,
    BusyError,
    DeadlineError,
    ImageError,
    ServerError,
    UnreachableError,
)
from artunmasked_client.inquiries import ANSWERS, Inquiry
from artunmasked_client.portfolio import Portfolio, Styled, skipped
from artunmasked_client.replicas import Attempts, Refusal, Replica
from artunmasked_client.request_ids import id_for_call
from artunmasked_client.results import Result
from artunmasked_client.uploads import Upload

_READY_TIMEOUT = 5.0


class Caller:
    """A connection to each replica, and the calls that can be made on them."""

    def __init__(
        self, address: Addresses, credentials: Credentials, *, timeout: float, retries: int, background: bool = False
    ) -> None:
        if timeout <= 0 or retries < 0:
            raise ValueError("timeout must be above zero, and retries zero or more")
        addresses = [Address.read(text, tls=credentials.roots is not None) for text in each_of(address)]
        self._connections = {Replica(str(one)): Connection(one, credentials) for one in addresses}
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
                address = ", ".join(replica.address for replica in self._connections)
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
        """Return whether any replica answers, with the model loaded."""
        return any(await asyncio.gather(*(one.ready(_READY_TIMEOUT) for one in self._connections.values())))

    def close(self) -> None:
        """End the calls in flight."""
        for connection in self._connections.values():
            connection.close()

    async def _call(
        self, model: str, request: list[InferInput], kind: type[Answer], timeout: float | None = None
    ) -> Answer:
        """No call changes anything, so repeats are safe."""
        allowed, name = self._timeout if timeout is None else timeout, id_for_call()
        attempts = Attempts(self._connections, allowed, self._retries, patient=self._background)
        try:
            with metrics.timed(metrics.CALLS, model):
                while True:
                    refusals: list[Refusal] = []
                    for replica in attempts.round(spread=model not in protocol.SET_MODELS):
                        try:
                            with replica.attempt():
                                return await self._connections[replica].call(
                                    model, request, kind, attempts.seconds_left, name
                                )
                        except (BusyError, UnreachableError) as refusal:
                            # Its traceback leads back to this frame, and the cycle would keep the upload in memory.
                            refusals.append(refusal.with_traceback(None))
                    await asyncio.sleep(attempts.pause_after(refusals))
        except ArtUnmaskedError as error:
            error.request_id = name
            raise
