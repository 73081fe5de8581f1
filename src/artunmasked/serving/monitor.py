"""Turn what a server does into metrics and log records, and serve the metrics."""

import contextlib
import logging
import secrets
from collections.abc import Callable

from prometheus_client import generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from artunmasked.serving.events import Answered, Began, Screened
from artunmasked.serving.metrics import Metrics
from artunmasked.serving.queues import Queues
from artunmasked.serving.tokens import Tokens
from artunmasked.serving.traces import Trace
from artunmasked_client import AccessError
from artunmasked_client.protocol import MODEL

_log = logging.getLogger(__name__)
_SLOW_SECONDS = 10
_LAST_STEP = "decide"


class Monitor:
    """`why_unready` says why the server should get no traffic, or None. Calls with the id `probe` are not counted."""

    def __init__(self, why_unready: Callable[[], str | None]) -> None:
        self.why_unready = why_unready
        self.probe = secrets.token_hex(16)
        self.triton_metrics = ""  # HOST:PORT, which changes with each restart
        self.metrics = Metrics()
        self.metrics.ready.set_function(lambda: why_unready() is None)

    def batch(self, began: Began, seconds: float) -> None:
        if began.request != self.probe:
            self.metrics.batch_size.labels(began.model).observe(began.rows)
            self.metrics.batch_seconds.labels(began.model).observe(seconds)

    def answered(self, event: Answered) -> None:
        if event.request == self.probe:
            return
        fields = {"request_id": event.request, "model": event.model}
        if event.error is None:
            _log.info("answered", extra=fields)
        else:
            self.metrics.errors.labels(event.model, event.error).inc()
            _log.info("failed", extra=fields | {"code": event.error})

    def screened(self, event: Screened) -> None:
        metrics = self.metrics
        if event.gallery is not None:
            metrics.gallery_works.set(event.gallery[0])
            metrics.gallery_revision.set(event.gallery[1])
        if event.request == self.probe:
            return
        metrics.verdicts.labels(event.verdict).inc()
        if event.probability is not None:
            metrics.ai_probability.observe(event.probability)
        if event.best is not None:
            metrics.match_score.labels(event.best[0]).observe(event.best[1])
        _log.info("screened", extra={"request_id": event.request, "sha256": event.sha256, "verdict": event.verdict})

    def traced(self, trace: Trace) -> None:
        if trace.request == self.probe:
            return
        metrics = self.metrics
        metrics.calls.labels(trace.model).inc()
        for model, step in trace.steps.items():
            metrics.step_seconds.labels(model, "queue").observe(step.queue)
            metrics.step_seconds.labels(model, "compute").observe(step.compute)
        if trace.model != MODEL or _LAST_STEP not in trace.steps:
            return  # quick refusals would flatter the latency
        waits = {model: step.queue for model, step in trace.steps.items()}
        queued = waits.pop("intake", 0) + waits.pop(_LAST_STEP) + max(waits.values(), default=0)  # side by side
        metrics.upload_seconds.observe(trace.seconds)
        metrics.queue_seconds.observe(queued)
        if trace.seconds > _SLOW_SECONDS:
            _log.info("slow", extra={"request_id": trace.request, "seconds": trace.seconds, "steps": trace.steps})

    def app(self, tokens: Tokens) -> Starlette:
        """Return the application that serves our metrics and Triton's together."""

        def scrape(request: Request) -> Response:
            try:
                tokens.check(request.headers.get("authorization"), "read")
            except AccessError as error:
                return PlainTextResponse(str(error), 401, {"WWW-Authenticate": "Bearer"})
            with contextlib.closing(Queues(self.triton_metrics)) as triton:
                text = generate_latest(self.metrics.registry).decode() + triton.metrics()
            return Response(text, media_type="text/plain; version=0.0.4")

        return Starlette(routes=[Route("/metrics", scrape)])
