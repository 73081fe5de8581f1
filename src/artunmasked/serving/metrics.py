"""The server's own metrics. They are the supervisor's, so they last through restarts of Triton."""

from typing import Any, Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info

from artunmasked_client.metrics import SECONDS
from artunmasked_client.results import Relation, Verdict

Cause = Literal["died", "hung", "probe"]

_ROWS = (1, 2, 4, 8, 16, 32, 64)
_SCORES = tuple(step / 10 for step in range(1, 11))


class Metrics:
    """One server's registry, and what is in it."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "artunmasked", "registry": self.registry}
        timed: dict[str, Any] = ours | {"buckets": SECONDS}
        self.upload_seconds = Histogram("upload_seconds", "From an upload's arrival to its verdict.", **timed)
        self.queue_seconds = Histogram("queue_seconds", "The part of that which it spent in queues.", **timed)
        self.step_seconds = Histogram("step_seconds", "A call's time at one model.", ["model", "phase"], **timed)
        self.batch_seconds = Histogram("batch_seconds", "A worker's time for one batch.", ["model"], **timed)
        self.http_seconds = Histogram("http_seconds", "Requests to the HTTP API.", ["route", "status"], **timed)
        self.batch_size = Histogram("batch_size", "Rows in a batch.", ["model"], buckets=_ROWS, **ours)
        self.ai_probability = Histogram("ai_probability", "The detector's scores.", buckets=_SCORES, **ours)
        self.match_score = Histogram("match_score", "Best matches' scores.", ["relation"], buckets=_SCORES, **ours)
        self.calls = Counter("calls", "Calls to Triton that have ended, in any way.", ["model"], **ours)
        self.verdicts = Counter("verdicts", "Uploads that were screened.", ["verdict"], **ours)
        self.errors = Counter("errors", "Requests that a model refused or failed.", ["model", "code"], **ours)
        self.restarts = Counter("restarts", "Times that Triton and its workers were replaced.", ["cause"], **ours)
        self.ready = Gauge("ready", "1 while /v1/ready succeeds.", **ours)
        self.gallery_works = Gauge("gallery_works", "Works that uploads are matched against.", **ours)
        self.gallery_revision = Gauge("gallery_revision", "The gallery's revision at the last verdict.", **ours)
        self.memory = Gauge("memory_bytes", "The sum of every process's resident memory.", **ours)
        self.certificate_expiry = Gauge("certificate_expiry_seconds", "As a Unix time, or 0 without TLS.", **ours)
        self.build = Info("build", "What gives the verdicts.", **ours)
        # Prometheus sees no increase in a series that begins at one.
        for verdict in set(get_args(Verdict)) - {"error"}:
            self.verdicts.labels(verdict)
        for relation in get_args(Relation):
            self.match_score.labels(relation)
        for cause in get_args(Cause):
            self.restarts.labels(cause)
        for model, code in (("intake", "busy"), ("intake", "internal"), ("decide", "internal"), ("decide", "gallery")):
            self.errors.labels(model, code)
