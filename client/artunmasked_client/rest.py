"""Make one call to a server's HTTP API, within a deadline and with retries."""

import os
import time
from collections.abc import Mapping
from json import dumps
from typing import Any, TypeVar, cast
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from artunmasked_client import errors
from artunmasked_client.protocol import DEFAULT_PORT, HTTP_OFFSET
from artunmasked_client.results import Failure

Answer = TypeVar("Answer")
Self = TypeVar("Self", bound="Remote")
Fields = Mapping[str, str | tuple[str, bytes] | None]

PREFIX = "/v1"
TOKEN_VARIABLE = "ARTUNMASKED_TOKEN"

_CONNECTIONS = 32
_CONNECT_SECONDS = 5
_ERRORS: dict[int, type[errors.ArtUnmaskedError]] = {
    400: errors.RequestError,
    401: errors.AccessError,
    403: errors.ForbiddenError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    503: errors.BusyError,
}
_BAD_IMAGE = (413, 422)


class Refusal(msgspec.Struct, frozen=True, kw_only=True):
    """The body of every answer that is not a success."""

    error: Failure


def segment(name: str) -> str:
    """Return a name as one part of a path. Dots are escaped too, since `..` would be a step upwards."""
    if not name:
        raise errors.RequestError("an id or a name is empty")
    return quote(_text(name), safe="").replace(".", "%2E")


class Rest:
    """Connections to one HTTP API. Threads may share them."""

    def __init__(self, address: str, token: str | None, timeout: float, retries: int) -> None:
        self.url = _url_of(address)
        token = (os.environ.get(TOKEN_VARIABLE, "") if token is None else token).strip()
        if not (token.isascii() and token.isprintable()):
            raise errors.AccessError("the token has characters that no token has")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._timeout, self._retries = timeout, retries
        self._pool = urllib3.PoolManager(maxsize=_CONNECTIONS, retries=False)

    def call(
        self,
        method: str,
        path: str,
        kind: type[Answer],
        *,
        query: Fields | None = None,
        form: Fields | None = None,
        json: object = None,
    ) -> Answer:
        """Fields that are None are left out. A POST is not safe to repeat, so is sent again only if it did nothing."""
        url, headers, body = f"{self.url}{PREFIX}{path}", dict(self._headers), None
        if query := _given(query or {}):
            url += f"?{urlencode(query)}"
        if form:
            body, headers["Content-Type"] = urllib3.encode_multipart_formdata(_given(form))
        elif json is not None:
            body, headers["Content-Type"] = dumps(msgspec.to_builtins(json)).encode(), "application/json"
        from artunmasked_client.caller import pauses  # here, since it loads gRPC

        deadline, retries, waits = time.monotonic() + self._timeout, self._retries, pauses()
        while True:
            try:
                return self._read(self._send(method, url, headers, body, deadline - time.monotonic()), kind)
            except (errors.BusyError, errors.UnreachableError) as error:
                if isinstance(error, errors.UnreachableError):
                    retries = retries - 1 if error.retryable else -1
                pause = next(waits)
                if retries < 0 or self._retries == 0 or time.monotonic() + pause >= deadline:
                    raise
                time.sleep(pause)

    def close(self) -> None:
        self._pool.clear()

    def _send(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, seconds: float
    ) -> urllib3.BaseHTTPResponse:
        timeout = urllib3.Timeout(total=max(seconds, 0.001), connect=_CONNECT_SECONDS)
        try:
            return self._pool.request(method, url, body=body, headers=headers, timeout=timeout, redirect=False)
        except urllib3.exceptions.ReadTimeoutError as error:
            raise errors.DeadlineError(f"{self.url} did not answer in time: allow a longer timeout") from error
        except urllib3.exceptions.HTTPError as error:
            raise errors.UnreachableError(
                f"no ArtUnmasked server answers at {self.url} ({error.__cause__ or error}): "
                "check the address, or start one with `artunmasked serve`",
                retryable=method != "POST" or isinstance(error, urllib3.exceptions.ConnectTimeoutError),
            ) from error

    def _read(self, response: urllib3.BaseHTTPResponse, kind: type[Answer]) -> Answer:
        try:
            if response.status < 300:
                return cast(Answer, response.data) if kind is bytes else msgspec.json.decode(response.data, type=kind)
            failure = msgspec.json.decode(response.data, type=Refusal).error
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise errors.UnreachableError(
                f"the answer from {self.url} (status {response.status}) is not ArtUnmasked's: {error}",
                retryable=response.status == 503,  # a load balancer with no replica to turn to
            ) from error
        if response.status in _BAD_IMAGE:
            raise errors.ImageError(failure.code, failure.message)
        if response.status in _ERRORS:
            raise _ERRORS[response.status](failure.message)
        raise errors.ServerError(failure.message, failure.code)


class Remote:
    """The base of the clients of the HTTP API."""

    def __init__(
        self,
        address: str = f"127.0.0.1:{DEFAULT_PORT}",
        *,
        token: str | None = None,
        timeout: float = 120.0,
        retries: int = 5,
    ) -> None:
        """`address` is the `HOST:PORT` that `Client` takes, or the API's own URL. The options are as for `Client`.

        `token` is by default `ARTUNMASKED_TOKEN`.
        """
        self._rest = Rest(address, token, timeout, retries)

    def close(self) -> None:
        self._rest.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _url_of(address: str) -> str:
    if address.startswith(("http://", "https://")):
        return address.rstrip("/").removesuffix(PREFIX)
    from artunmasked_client.connection import host_and_port

    host, port = host_and_port(address)
    return f"http://{host}:{port + HTTP_OFFSET}"


def _given(fields: Fields) -> dict[str, Any]:
    given = {name: value for name, value in fields.items() if value is not None}
    return {name: _text(one) if isinstance(one, str) else (_text(one[0]), one[1]) for name, one in given.items()}


def _text(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
