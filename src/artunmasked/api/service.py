"""Run the HTTP API on a thread of the supervisor."""

import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import uvicorn

from artunmasked.api.app import make_app
from artunmasked.api.backing import Backing
from artunmasked.evidence.cases.store import CaseStore
from artunmasked.gallery import Gallery
from artunmasked.locations import Location
from artunmasked.serving.errors import ServeError
from artunmasked.serving.tokens import Tokens
from artunmasked_client.addresses import Credentials
from artunmasked_client.caller import Caller

_CALL_SECONDS = 120
_DRAIN_SECONDS = 10
_IDLE_SECONDS = 75  # longer than callers and load balancers keep a connection, so that they close it first
_POLL_SECONDS = 0.01


@contextmanager
def http_api(
    host: str,
    port: int,
    *,
    triton: str,
    fingerprint: str,
    gallery: Location | None,
    tokens: Tokens,
    cases: CaseStore | None = None,
    authority: str | None = None,
) -> Iterator[None]:
    """Answer while the block lasts. Leaving it stops listening, and waits for the calls in flight."""
    with ExitStack() as stack:
        caller = Caller(triton, Credentials(), timeout=_CALL_SECONDS, retries=0)
        stack.enter_context(closing(caller))
        opened = None if gallery is None else stack.enter_context(Gallery.open(gallery, fingerprint=fingerprint))
        app = make_app(
            Backing(
                triton=caller,
                fingerprint=fingerprint,
                tokens=tokens,
                served_gallery=opened,
                served_cases=cases,
                authority=authority,
            )
        )
        config = uvicorn.Config(
            app,
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        stack.enter_context(_running(uvicorn.Server(config), host, port))
        yield


@contextmanager
def _running(server: uvicorn.Server, host: str, port: int) -> Iterator[None]:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ServeError(f"cannot use port {port} for HTTP ({error.strerror}): choose another --port") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer's body waits 40 ms behind its head
    thread = threading.Thread(target=server.run, args=[[listener]], name="http-api", daemon=True)
    thread.start()
    try:
        while not server.started:
            thread.join(_POLL_SECONDS)
            if not thread.is_alive():
                raise ServeError("the HTTP API did not start")
        yield
    finally:
        server.should_exit = True
        thread.join()
        listener.close()
