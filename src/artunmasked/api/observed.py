"""Give each HTTP request an id, a log record and a place in the metrics."""

import logging
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from artunmasked.serving.metrics import Metrics
from artunmasked_client.request_ids import HEADER, request_id

_log = logging.getLogger(__name__)
_PROBES = ("ready", "live")


class Observed:
    """Wraps an application. A request is known by its route's name, since a path holds the caller's text."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.monotonic(), 0  # which stays if the call is cut short

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)[HEADER] = name
            await send(message)

        with request_id(Headers(scope=scope).get(HEADER, "")) as name:
            try:
                await self._app(scope, receive, send_with_id)
            finally:
                route, seconds = getattr(scope.get("endpoint"), "__name__", "none"), time.monotonic() - start
                if route not in _PROBES:
                    self._metrics.http_seconds.labels(route, status).observe(seconds)
                    _log.info("http", extra={"request_id": name, "route": route, "status": status, "seconds": seconds})
