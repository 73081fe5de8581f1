"""Run the HTTP API on a thread of the supervisor."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from artunmasked.api.app import make_app
from artunmasked.api.backing import Backing
from artunmasked.api.observed import Observed
from artunmasked.evidence.cases.store import CaseStore
from artunmasked.gallery import Gallery
from artunmasked.locations import Location
from artunmasked.serving.endpoint import Endpoint
from artunmasked.serving.listener import listening
from artunmasked.serving.monitor import Monitor
from artunmasked_client.caller import Caller
from artunmasked_client.protocol import HTTP_OFFSET

_CALL_SECONDS = 120


@contextmanager
def http_api(
    endpoint: Endpoint,
    *,
    triton: Endpoint,
    monitor: Monitor,
    fingerprint: str,
    gallery: Location | None,
    cases: CaseStore | None = None,
    authority: str | None = None,
) -> Iterator[None]:
    """Answer while the block lasts. Leaving it stops listening, and waits for the calls in flight."""
    with ExitStack() as stack:
        # No retries: a refusal goes straight back to our own caller.
        caller = Caller(str(triton.address), triton.credentials, timeout=_CALL_SECONDS, retries=0)
        stack.enter_context(closing(caller))
        opened = None if gallery is None else stack.enter_context(Gallery.open(gallery, fingerprint=fingerprint))
        app = make_app(
            Backing(
                triton=caller,
                fingerprint=fingerprint,
                tokens=endpoint.tokens,
                why_unready=monitor.why_unready,
                served_gallery=opened,
                served_cases=cases,
                authority=authority,
            )
        )
        host, port = str(endpoint.host), endpoint.port + HTTP_OFFSET
        stack.enter_context(listening(Observed(app, monitor.metrics), host, port, "HTTP", endpoint.certificate))
        yield
