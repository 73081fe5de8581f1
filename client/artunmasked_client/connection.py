"""One attempt at a call to Triton, as a coroutine that raises our own errors."""

import asyncio
import contextlib
from typing import TypeVar

import grpc
import msgspec
import numpy as np
from tritonclient.grpc import InferenceServerClient, InferenceServerException, InferInput, InferResult

from artunmasked_client import protocol
from artunmasked_client.addresses import READ_VARIABLE, Address, Credentials, grpc_key
from artunmasked_client.errors import (
    AccessError,
    ArtUnmaskedError,
    BusyError,
    DeadlineError,
    ImageError,
    ServerError,
    UnreachableError,
)
from artunmasked_client.uploads import Upload

Answer = TypeVar("Answer")

_DEAD_WORKER = "is not healthy"  # what Triton says of one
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
    # A machine that vanishes closes no connection, and its calls would wait out their deadlines.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
]


def open_channel(address: Address, credentials: Credentials, *, spread: bool = False) -> InferenceServerClient:
    """Return Triton's own client. For this machine it ignores the environment's proxy settings.

    With `spread`, calls go in turn to each address that the host's name has.
    """
    options: list[tuple[str, object]] = [
        *_CHANNEL_OPTIONS,
        ("grpc.lb_policy_name", "round_robin" if spread else "pick_first"),
        ("grpc.enable_http_proxy", int(not address.is_this_machine)),
    ]
    if credentials.server_name is not None:
        options.append(("grpc.ssl_target_name_override", credentials.server_name))
    trust = grpc.ssl_channel_credentials(credentials.roots) if address.tls else None
    return InferenceServerClient(str(address), creds=trust, channel_args=options)


def key_header(credentials: Credentials) -> dict[str, str]:
    return {protocol.KEY_HEADER: grpc_key(credentials.token)} if credentials.token else {}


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

    def __init__(self, address: Address, credentials: Credentials) -> None:
        self.address = address
        self._triton = open_channel(address, credentials, spread=True)
        self._for_sets = open_channel(address, credentials)  # which connects only if it is used
        self._headers = key_header(credentials)
        self._closed = False

    async def call(
        self, model: str, request: list[InferInput], kind: type[Answer], timeout: float, request_id: str
    ) -> Answer:
        """Send one request, and read its answer as `kind`. Cancelling the coroutine cancels the call."""
        self._check_open()
        loop = asyncio.get_running_loop()
        answers: asyncio.Queue[InferResult | InferenceServerException] = asyncio.Queue()

        def answered(result: InferResult | None, error: InferenceServerException | None) -> None:
            with contextlib.suppress(RuntimeError):  # a cancelled call can end after its loop has closed
                loop.call_soon_threadsafe(answers.put_nowait, error or result)

        triton = self._for_sets if model in protocol.SET_MODELS else self._triton
        call = triton.async_infer(
            model, request, answered, request_id=request_id, client_timeout=timeout, headers=self._headers
        )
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
        self._for_sets.close()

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
        if protocol.KEY_HEADER in message:
            fault = "refuses this token" if self._headers else "needs a token"
            return AccessError(f"the server at {self.address} {fault}: gRPC takes its read token, as {READ_VARIABLE}")
        if _DEAD_WORKER in message:
            return BusyError(f"the server at {self.address} is replacing a worker: try again")
        # The last three come from a server that is stopping, one without our model, and one that is not Triton.
        if status in ("UNAVAILABLE", "CANCELLED", "NOT_FOUND", "UNIMPLEMENTED"):
            return UnreachableError(
                f"no ArtUnmasked server answers at {self.address} ({message}): "
                "check the address and whether it uses TLS, or start one with `artunmasked serve`",
                retryable=status in ("UNAVAILABLE", "CANCELLED"),
            )
        return ServerError(f"the server at {self.address} failed with {status}: {message}")
