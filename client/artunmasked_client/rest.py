"""Make one call to a server's HTTP API, within a deadline and with retries."""

import ssl
import time
from collections.abc import Mapping
from json import dumps
from typing import Any, TypeVar, cast
from urllib.parse import quote, urlencode

import msgspec
import urllib3

from artunmasked_client import errors, replicas, request_ids
from artunmasked_client.addresses import Address, Addresses, CaFile, Credentials, each_of
from artunmasked_client.protocol import DEFAULT_PORT, HTTP_OFFSET
from artunmasked_client.results import Failure

Answer = TypeVar("Answer")
Self = TypeVar("Self", bound="Remote")
Fields = Mapping[str, str | list[str] | tuple[str, bytes] | None]  # text, repeated text, or a named file

PREFIX = "/v1"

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
    """Connections to the HTTP API of each replica. Threads may share them."""

    def __init__(self, address: Addresses, credentials: Credentials, timeout: float, retries: int) -> None:
        roots, token = credentials.roots, credentials.token
        self._replicas = [replicas.Replica(_url_of(one, tls=roots is not None)) for one in each_of(address)]
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._timeout, self._retries = timeout, retries
        trust = None if roots is None else ssl.create_default_context(cadata=roots.decode("ascii", "ignore"))
        self._pool = urllib3.PoolManager(maxsize=_CONNECTIONS, retries=False, ssl_context=trust)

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
        path, body = f"{PREFIX}{path}", None
        headers = self._headers | {request_ids.HEADER: request_ids.id_for_call()}
        if given := _given(query or {}):
            path += f"?{urlencode(given)}"
        if form:
            body, headers["Content-Type"] = urllib3.encode_multipart_formdata(_given(form))
        elif json is not None:
            body, headers["Content-Type"] = dumps(msgspec.to_builtins(json)).encode(), "application/json"
        attempts = replicas.Attempts(self._replicas, self._timeout, self._retries)
        while True:
            refusals: list[replicas.Refusal] = []
            for replica in attempts.round():
                try:
                    with replica.attempt():
                        response = self._send(method, replica.address, path, headers, body, attempts.seconds_left)
                        return self._read(replica.address, response, kind)
                except (errors.BusyError, errors.UnreachableError) as refusal:
                    if isinstance(refusal, errors.UnreachableError) and not refusal.retryable and method == "POST":
                        raise
                    refusals.append(refusal.with_traceback(None))
            time.sleep(attempts.pause_after(refusals))

    def close(self) -> None:
        self._pool.clear()

    def _send(
        self, method: str, url: str, path: str, headers: dict[str, str], body: bytes | None, seconds: float
    ) -> urllib3.BaseHTTPResponse:
        timeout = urllib3.Timeout(total=max(seconds, 0.001), connect=_CONNECT_SECONDS)
        try:
            return self._pool.request(method, url + path, body=body, headers=headers, timeout=timeout, redirect=False)
        except urllib3.exceptions.ReadTimeoutError as error:
            raise errors.DeadlineError(f"{url} did not answer in time: allow a longer timeout") from error
        except urllib3.exceptions.HTTPError as error:
            raise errors.UnreachableError(
                f"no ArtUnmasked server answers at {url} ({error.__cause__ or error}): "
                "check the address, or start one with `artunmasked serve`",
                retryable=method != "POST" or isinstance(error, urllib3.exceptions.ConnectTimeoutError),
            ) from error

    def _read(self, url: str, response: urllib3.BaseHTTPResponse, kind: type[Answer]) -> Answer:
        try:
            if response.status < 300:
                return cast(Answer, response.data) if kind is bytes else msgspec.json.decode(response.data, type=kind)
            failure = msgspec.json.decode(response.data, type=Refusal).error
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise errors.UnreachableError(
                f"the answer from {url} (status {response.status}) is not ArtUnmasked's: {error}",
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
        address: Addresses = f"127.0.0.1:{DEFAULT_PORT}",
        *,
        token: str | None = None,
        ca: CaFile | None = None,
        timeout: float = 120.0,
        retries: int = 5,
    ) -> None:
        """`address` is what `Client` takes, or the API's own URL. The options are as for `Client`."""
        self._rest = Rest(address, Credentials.find(token, ca), timeout, retries)

    def close(self) -> None:
        self._rest.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _url_of(text: str, *, tls: bool) -> str:
    if text.startswith(("http://", "https://")):
        return text.rstrip("/").removesuffix(PREFIX)
    address = Address.read(text, tls=tls)
    return f"{'https' if address.tls else 'http'}://{address.host}:{address.port + HTTP_OFFSET}"


def _given(fields: Fields) -> list[tuple[str, Any]]:
    given: list[tuple[str, Any]] = []
    for name, value in fields.items():
        if isinstance(value, tuple):
            given.append((name, (_text(value[0]), value[1])))
        elif value is not None:
            given += [(name, _text(each)) for each in ([value] if isinstance(value, str) else value)]
    return given


def _text(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
