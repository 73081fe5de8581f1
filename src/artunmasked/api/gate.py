"""What a request must pass before its route sees it. The token comes first, so a stranger's body is never read."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, ClassVar
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from python_multipart.multipart import parse_options_header
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.formparsers import MultiPartParser
from starlette.requests import ClientDisconnect
from starlette.types import Message

from artunmasked.api.backing import backing_of
from artunmasked.serving.tokens import Access
from artunmasked_client import BusyError, ForbiddenError, RequestError
from artunmasked_client.addresses import READ_VARIABLE
from artunmasked_client.uploads import MAX_BYTES

MAX_TEXT_BYTES = 2**20
MAX_REQUEST_BYTES = MAX_BYTES + MAX_TEXT_BYTES
MAX_HELD_BYTES = 4 * MAX_REQUEST_BYTES  # by all requests together
_QUIET_SECONDS = 60
_FORM = "multipart/form-data"
_TAIL_BYTES = 1024  # in which a form's closing boundary is looked for
_LISTS = ("images", "licensed", "shortlist")
_LOOPBACK = re.compile(r"(localhost|127(\.[0-9]+){3}|\[::1\])(:[0-9]+)?", re.IGNORECASE)

MultiPartParser.spool_max_size = MAX_REQUEST_BYTES  # or an upload of over 1 MB would be written to disk


class _Name(PathConvertor):
    """The rest of a path, which is not empty. Starlette's own would take `a%0A` for `a`."""

    regex = r"[\s\S]+"


register_url_convertor("name", _Name())


class _TooLargeError(RequestError):
    code = "too_large"


class _TimeoutError(RequestError):
    code = "timeout"


class Hold:
    """Counts the bytes of the requests that are being answered."""

    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[Request]:
        """Give the request with a body that keeps to the limits, whatever length it declares."""
        kind, boundary = _content_type(request)
        limit, mine, tail = MAX_REQUEST_BYTES if kind == _FORM else MAX_TEXT_BYTES, 0, b""
        advice = "" if kind == _FORM else f", unless it is {_FORM}"
        too_large = f"a request may have at most {limit // 2**20} MiB{advice}"
        if int(request.headers.get("content-length", 0)) > limit:
            raise _TooLargeError(too_large)

        async def receive() -> Message:
            nonlocal mine, tail
            try:
                message = await asyncio.wait_for(request.receive(), _QUIET_SECONDS)
            except asyncio.TimeoutError as error:
                raise _TimeoutError(f"nothing more of the request came for {_QUIET_SECONDS} s") from error
            body = message.get("body", b"")
            size, tail = len(body), (tail + body[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            mine, self._held = mine + size, self._held + size
            if mine > limit:
                raise _TooLargeError(too_large)
            if size and self._held > MAX_HELD_BYTES:
                raise BusyError("the server holds too many uploads: try again later, or send fewer at once")
            # The parser would drop the last field without a word.
            if kind == _FORM and not message.get("more_body") and b"--" + boundary + b"--" not in tail:
                raise RequestError("the form is cut short: it does not end with its closing boundary")
            return message

        try:
            yield Request(request.scope, receive)
        finally:
            self._held -= mine


class _ReadRoute(APIRoute):
    access: ClassVar[Access] = "read"

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["openapi_extra"] = {"security": [{self.access: []}], **(options.get("openapi_extra") or {})}
        super().__init__(*arguments, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        takes = getattr(self.body_field.field_info, "media_type", None) if self.body_field else None

        async def guarded(request: Request) -> Response:
            tokens = (await backing_of(request)).tokens
            tokens.check(request.headers.get("authorization"), self.access)
            if tokens.read is None and self.access == "read":
                _refuse_web_pages(request)
            _check_head(request, takes)
            async with request.app.state.hold.body_of(request) as bounded:
                try:
                    await _read(bounded)
                    return await handle(bounded)
                finally:
                    await bounded.close()

        return guarded


class _WriteRoute(_ReadRoute):
    access = "write"


def routers(tag: str) -> tuple[APIRouter, APIRouter]:
    """Return a router for the routes that need the read token, and one for those that need the write token."""
    return APIRouter(tags=[tag], route_class=_ReadRoute), APIRouter(tags=[tag], route_class=_WriteRoute)


def _refuse_web_pages(request: Request) -> None:
    """Any page open in a browser can post to loopback, and read the answer by pointing its own name there."""
    if "origin" in request.headers or not _LOOPBACK.fullmatch(request.headers.get("host", "")):
        raise ForbiddenError(f"without {READ_VARIABLE}, only programs that call 127.0.0.1 or localhost are answered")


def _content_type(request: Request) -> tuple[str, bytes]:
    kind, options = parse_options_header(request.headers.get("content-type"))
    return kind.decode("latin-1").lower(), options.get(b"boundary", b"")


def _check_head(request: Request, takes: str | None) -> None:
    """`takes` is the type of the route's body, if it has one."""
    try:
        unquote_to_bytes(request.scope["raw_path"] + b"?" + request.scope["query_string"]).decode()
    except UnicodeDecodeError as error:  # or different ids would be read as one
        raise RequestError("the URL is not percent-encoded UTF-8") from error
    if takes and request.query_params:
        raise RequestError(f"`{min(request.query_params)}` is in the URL: this call takes its fields in the body")
    if takes and _content_type(request)[0] != takes:
        raise RequestError(f"this call takes a body with the Content-Type {takes}")


async def _read(request: Request) -> None:
    """Read the body here, where our errors keep their codes, and refuse what a route would silently pass over."""
    try:
        if _content_type(request)[0] != _FORM:
            await request.body()
        fields = [*(await request.form()).multi_items(), *request.query_params.multi_items()]
    except ClientDisconnect as error:
        raise RequestError("the request was cut short") from error
    except (ValueError, LookupError) as error:  # the second is an unknown character set
        raise RequestError(f"the form is malformed: {error}") from error
    for name, times in Counter(name for name, _ in fields).items():
        if times > 1 and name not in _LISTS:
            raise RequestError(f"`{name}` is given {times} times, and takes one value")
