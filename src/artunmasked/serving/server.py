"""Start a server, keep it serving, and stop it without losing a call."""

import contextlib
import logging
import time
from importlib.metadata import version
from pathlib import Path

import psutil

from artunmasked.api.service import http_api
from artunmasked.bundle import Bundle, short_hash
from artunmasked.devices import Device
from artunmasked.evidence.cases.store import CaseStore
from artunmasked.locations import Location, folder_of, for_child
from artunmasked.policy import Policy
from artunmasked.policy_file import policy_in_force
from artunmasked.serving import ports, preflight
from artunmasked.serving.certificate import Certificate
from artunmasked.serving.endpoint import Endpoint, read_host
from artunmasked.serving.errors import ServeError
from artunmasked.serving.installation import Installation
from artunmasked.serving.listener import listening
from artunmasked.serving.native import NativeNetworks
from artunmasked.serving.run import Plan
from artunmasked.serving.settings import Settings
from artunmasked.serving.tokens import Tokens
from artunmasked.serving.watchdog import Watchdog
from artunmasked_client.addresses import TLS_PREFIX
from artunmasked_client.protocol import HTTP_OFFSET

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.2


class Server:
    """Triton, the HTTP API and metrics. Entering returns once it has screened an image, and leaving drains it.

    With no `port`, a free one is chosen. A `host` other than loopback needs a read token, and a `certificate` puts all
    three ports on TLS. `policy` is read at once, as by `Screener`, and may raise `PolicyError`.
    `networks` is a folder from `export --backend`. Entering raises `ServeError` if the server cannot start.
    """

    def __init__(
        self,
        bundle: Bundle,
        gallery: Location | None = None,
        *,
        host: str = ports.HOST,
        port: int | None = None,
        policy: Policy | Path | str | None = None,
        engine: str = "auto",
        device: Device = "cpu",
        networks: Path | str | None = None,
        tokens: Tokens | None = None,
        certificate: Certificate | None = None,
        max_waiting: int | None = None,
        cases: CaseStore | None = None,
        authority: str | None = None,
    ) -> None:
        if networks is not None and engine != "auto":
            raise ServeError("give an engine or native networks, not both: each says what is to run the networks")
        self._native = None if networks is None else NativeNetworks.read(Path(networks), bundle, device)
        self._bundle, self._gallery = bundle, gallery
        self._cases, self._authority = cases, authority
        place, self._secrets = for_child(gallery)
        self._requested_engine = engine
        self.port = ports.free_port() if port is None else port
        self.endpoint = endpoint = Endpoint(read_host(host), self.port, tokens or Tokens(), certificate)
        self.address = f"{TLS_PREFIX if certificate else ''}{endpoint.address}"
        if max_waiting is not None and max_waiting < 1:
            raise ServeError("at least one upload must be allowed to wait")
        self._settings = Settings(
            bundle=bundle.folder.resolve(),  # a link may be turned to the next bundle before a restart
            engines=self._native.engines if self._native else {},  # or chosen on entering
            folder=folder_of(place),
            url=place if isinstance(place, str) else None,
            policy=policy_in_force(policy, bundle, gallery),
            max_waiting=max_waiting,
            device=device,
            networks=None if networks is None else Path(networks).absolute(),
        )
        self.metrics_url = f"{endpoint.url(ports.METRICS_OFFSET)}/metrics"
        self.http_url = endpoint.url(HTTP_OFFSET)

    @property
    def pid(self) -> int:
        """The process whose descendants are Triton and its workers. It changes when they are replaced."""
        return self._watchdog.run.process.pid

    @property
    def engine(self) -> str:
        """What runs each network, in words."""
        return ", ".join(f"{name} on {engine}" for name, engine in self._settings.engines.items())

    def __enter__(self) -> "Server":
        installation, endpoint, host = Installation.find(), self.endpoint, str(self.endpoint.host)
        ports.check_ports(self.port, host)
        self._settings = preflight.settle(self._settings, self._requested_engine, self._secrets)
        self._watchdog = Watchdog()
        self.monitor = self._watchdog.monitor
        self._describe_in_metrics()
        plan = Plan(
            installation=installation,
            bundle=self._bundle,
            settings=self._settings,
            endpoint=endpoint,
            native_backend=self._native.backend if self._native else None,
            secrets=self._secrets,
        )
        # They end in the opposite order: the API's calls in flight need Triton, and a drain should show in the metrics.
        with contextlib.ExitStack() as parts:
            outermost = parts.enter_context(contextlib.ExitStack())
            self._watchdog.start(plan)
            parts.callback(self._watchdog.stop)
            scraped, metrics_port = self.monitor.app(endpoint.tokens), self.port + ports.METRICS_OFFSET
            outermost.enter_context(listening(scraped, host, metrics_port, "metrics", endpoint.certificate))
            parts.enter_context(
                http_api(
                    endpoint,
                    triton=endpoint,
                    monitor=self.monitor,
                    fingerprint=self._bundle.manifest.fingerprint,
                    gallery=self._gallery,
                    cases=self._cases,
                    authority=self._authority,
                )
            )
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        _log.info("draining")
        self._watchdog.withdraw()
        self._parts.close()
        _log.info("stopped")

    def wait(self) -> None:
        """Block until the server has stopped. Raises `ServeError` if it stopped because restarts did not mend it."""
        while not self._watchdog.ended.is_set():
            time.sleep(_POLL_SECONDS)  # a signal that another thread takes is handled only when we wake
        if self._watchdog.death is not None:
            raise ServeError(f"the server has stopped because {self._watchdog.death}")

    def _describe_in_metrics(self) -> None:
        metrics, certificate = self.monitor.metrics, self.endpoint.certificate
        metrics.build.info(
            {
                "release": version("artunmasked"),
                "bundle": self._bundle.manifest.version,
                "policy": short_hash(self._settings.policy),
                "engine": self.engine,
            }
        )
        metrics.certificate_expiry.set(certificate.expires.timestamp() if certificate else 0)
        metrics.memory.set_function(_resident_bytes)


def _resident_bytes() -> int:
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total
