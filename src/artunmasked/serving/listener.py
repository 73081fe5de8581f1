"""Run a web application on a thread of the supervisor."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from artunmasked.serving import ports
from artunmasked.serving.certificate import Certificate
from artunmasked.serving.errors import ServeError

_DRAIN_SECONDS = 30
_IDLE_SECONDS = 75  # longer than callers and load balancers keep a connection, so that they close it first
_POLL_SECONDS = 0.01


@contextmanager
def listening(app: ASGIApp, host: str, port: int, purpose: str, certificate: Certificate | None) -> Iterator[None]:
    """Answer while the block lasts. Leaving it stops listening, and waits for the calls in flight."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    config.load()
    config.ssl = None if certificate is None else certificate.context
    server = uvicorn.Server(config)
    with ports.listen(host, port, purpose) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], name=purpose, daemon=True)
        thread.start()
        try:
            while not server.started:
                thread.join(_POLL_SECONDS)
                if not thread.is_alive():
                    raise ServeError(f"nothing could listen for {purpose}")
            yield
        finally:
            server.should_exit = True
            thread.join()
