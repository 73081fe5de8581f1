"""One attempt at a call to Triton, as a coroutine that raises our own errors."""

import asyncio
import contextlib
import ipaddress
import re
from typing import TypeVar

import msgspec
import numpy as np
from tritonclient.grpc import InferenceServerClient, InferenceServerException, InferInput, InferResult

from artunmasked_client import protocol
from artunmasked_client.errors import (
    ArtUnmaskedError,
    BusyError,
    DeadlineError,
    ImageError,
    ServerError,
    UnreachableError,
)
from artunmasked_client.uploads import Upload

Answer = TypeVar("Answer")

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^:/\s]+))(?::(?P<port>[0-9]{1,5}))?")
_CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    # gRPC's own pauses between reconnections grow to two minutes, which would outlast a restart.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # Despite its name, this is how long one attempt to connect may take.
    ("grpc.min_reconnect_backoff_ms", 4000),
    # A new client must not inherit the failed connection of an earlier one.
    ("grpc.use_local_subchannel_pool", 1),
]


def host_and_port(address: str) -> tuple[str, int]:
    """Read `HOST:PORT`, or a host alone. An IPv6 host keeps its brackets."""
    parts = _ADDRESS.fullmatch(address)
    if parts is None or int(parts["port"] or 0) > 65535:
        raise UnreachableError(f"{address!r} is not a server's address: give HOST:PORT")
    return parts["host"] or f"[{parts['ipv6']}]", int(parts["port"] or protocol.DEFAULT_PORT)


def open_channel(address: str, *, direct: bool) -> InferenceServerClient:
    """Return Triton's own client. A `direct` one ignores the environment's proxy settings."""
    return InferenceServerClient(address, channel_args=[*_CHANNEL_OPTIONS, ("grpc.enable_http_proxy", int(not direct))])


def bytes_input(name: str, *values: bytes) -> InferInput:
    """Return an input of one row."""
    return InferInput(name, [1, len(values)], "BYTES").set_data_from_numpy(np.array([values], dtype=object))


def flag_input(name: str) -> InferInput:
    return InferInput(name, [1, 1], "BOOL").set_data_from_numpy(np.array([[True]]))


def request_for(upload: Upload) -> list[InferInput]:
    """Read an upload into the inputs of `screen`, or raise `ImageError`. Its name stays with the caller."""
    inputs = [bytes_input(protocol.IMAGE, upload.read())]
    if upload.uploader is not None:
        inputs.append(bytes_input(protocol.UPLOADER, _encoded(upload.uploader)))
    if upload.shortlist:
        inputs.append(bytes_input(protocol.SHORTLIST, *map(_encoded, upload.shortlist)))
    if upload.licensed:
        inputs.append(bytes_input(protocol.LICENSED, *map(_encoded, upload.licensed)))
    if upload.heat_maps:
        inputs.append(flag_input(protocol.HEAT_MAPS))
    return inputs


def _encoded(artist: str) -> bytes:
    try:
        return artist.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return artist.encode(errors="backslashreplace")


class Connection:
    """A channel to one server.

    It is built on tritonclient's callbacks rather than on `grpc.aio`, whose channels belong to one event loop and
    disturb each other when a process has several.
    """

    def __init__(self, address: str) -> None:
        host, port = host_and_port(address)
        self.address = f"{host}:{port}"
        self._triton = open_channel(self.address, direct=_is_this_machine(host.strip("[]")))
        self._closed = False

    async def call(self, model: str, request: list[InferInput], kind: type[Answer], timeout: float) -> Answer:
        """Send one request, and read its answer as `kind`. Cancelling the coroutine cancels the call."""
        self._check_open()
        loop = asyncio.get_running_loop()
        answers: asyncio.Queue[InferResult | InferenceServerException] = asyncio.Queue()

        def answered(result: InferResult | None, error: InferenceServerException | None) -> None:
            with contextlib.suppress(RuntimeError):  # a cancelled call can end after its loop has closed
                loop.call_soon_threadsafe(answers.put_nowait, error or result)

        call = self._triton.async_infer(model, request, answered, client_timeout=timeout)
        try:
            answer = await answers.get()
        finally:
            call.cancel()
        if isinstance(answer, InferenceServerException):
            self._check_open()
            raise self._translate(answer)
        try:
            if model == protocol.STYLE_MODEL:
                return msgspec.convert(answer.as_numpy(protocol.STYLE).item(), kind)
            return msgspec.json.decode(answer.as_numpy(protocol.RESULT).item(), type=kind)
        except (AttributeError, TypeError, ValueError, msgspec.DecodeError) as error:
            raise ServerError(f"cannot read the answer from {self.address} ({error}): upgrade the client") from error

    async def ready(self, timeout: float) -> bool:
        """Return whether the server says that the model is loaded."""
        self._check_open()
        try:
            return bool(await asyncio.to_thread(self._triton.is_model_ready, protocol.MODEL, client_timeout=timeout))
        except InferenceServerException:
            return False

    def close(self) -> None:
        """Close the channel, which ends the calls in flight."""
        self._closed = True
        self._triton.close()

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("the client is closed")

    def _translate(self, error: InferenceServerException) -> ArtUnmaskedError:
        status, message = str(error.status()).removeprefix("StatusCode."), str(error.message())
        failure = protocol.failure_in(message)
        if failure is not None:
            if failure.code == BusyError.code:
                return BusyError(failure.message)
            if status == "INVALID_ARGUMENT" and failure.code != protocol.BAD_REQUEST:
                return ImageError(failure.code, failure.message)
            return ServerError(failure.message, failure.code)
        if status == "DEADLINE_EXCEEDED":
            return DeadlineError(f"the server at {self.address} did not answer in time: allow a longer timeout")
        # The last three come from a server that is stopping, one without our model, and one that is not Triton.
        if status in ("UNAVAILABLE", "CANCELLED", "NOT_FOUND", "UNIMPLEMENTED"):
            return UnreachableError(
                f"no ArtUnmasked server answers at {self.address} ({message}): "
                "check the address, or start one with `artunmasked serve`",
                retryable=status in ("UNAVAILABLE", "CANCELLED"),
            )
        return ServerError(f"the server at {self.address} failed with {status}: {message}")


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower().rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
