"""Start a server, know when it answers, notice when it dies, and stop it."""

import contextlib
import io
import re
import secrets
import tempfile
import threading
import time
from pathlib import Path

from PIL import Image
from tritonclient.grpc import InferenceServerException

from artunmasked.api.service import http_api
from artunmasked.bundle import Bundle
from artunmasked.devices import Device
from artunmasked.evidence.cases.store import CaseStore
from artunmasked.locations import Location, folder_of, for_child
from artunmasked.policy import Policy
from artunmasked.policy_file import policy_in_force
from artunmasked.serving import keeper, ports, preflight
from artunmasked.serving.errors import ServeError
from artunmasked.serving.installation import Installation
from artunmasked.serving.native import NativeNetworks
from artunmasked.serving.process import TritonProcess
from artunmasked.serving.repository import write_repository
from artunmasked.serving.settings import Settings
from artunmasked.serving.tokens import Tokens
from artunmasked.serving.worker_python import mirror_this_python
from artunmasked_client import ArtUnmaskedError, Client
from artunmasked_client.addresses import Address, Credentials
from artunmasked_client.connection import open_channel
from artunmasked_client.protocol import HTTP_OFFSET

_POLL_SECONDS = 0.2
_START_SECONDS = 600


class Server:
    """Triton and the HTTP API, on loopback. Entering returns once it has screened an image, and leaving stops it.

    With no `port`, a free one is chosen. `policy` is read at once, as by `Screener`, and may raise `PolicyError`.
    `networks` is a folder from `export --backend`. Entering raises `ServeError` if the server cannot start.
    """

    def __init__(
        self,
        bundle: Bundle,
        gallery: Location | None = None,
        *,
        port: int | None = None,
        policy: Policy | Path | str | None = None,
        engine: str = "auto",
        device: Device = "cpu",
        networks: Path | str | None = None,
        tokens: Tokens | None = None,
        cases: CaseStore | None = None,
        authority: str | None = None,
    ) -> None:
        if networks is not None and engine != "auto":
            raise ServeError("give an engine or native networks, not both: each says what is to run the networks")
        self._native = None if networks is None else NativeNetworks.read(Path(networks), bundle, device)
        self._bundle, self._gallery, self._tokens = bundle, gallery, tokens or Tokens()
        self._cases, self._authority = cases, authority
        place, self._secrets = for_child(gallery)
        self._requested_engine = engine
        self.port = ports.free_port() if port is None else port
        self.address = f"{ports.HOST}:{self.port}"
        self._settings = Settings(
            bundle=bundle.folder,
            engines=self._native.engines if self._native else {},  # or chosen on entering
            folder=folder_of(place),
            url=place if isinstance(place, str) else None,
            policy=policy_in_force(policy, bundle, gallery),
            metrics=f"{ports.HOST}:{self.port + 1}",
            device=device,
            networks=None if networks is None else Path(networks).absolute(),
        )
        self.metrics_url = f"http://{self._settings.metrics}/metrics"
        self.http_url = f"http://{ports.HOST}:{self.port + HTTP_OFFSET}"

    @property
    def pid(self) -> int:
        """The process whose descendants are Triton and its workers."""
        return self._triton.pid

    @property
    def engine(self) -> str:
        """What runs each network, in words."""
        return ", ".join(f"{name} on {engine}" for name, engine in self._settings.engines.items())

    def __enter__(self) -> "Server":
        installation = Installation.find()
        ports.check_ports(self.port)
        self._settings = preflight.settle(self._settings, self._requested_engine, self._secrets)
        name = f"artunmasked-{secrets.token_hex(8)}"
        self._triton = self._launch(installation, name)
        self._stopping = threading.Event()
        self._death: str | None = None
        self._http = contextlib.ExitStack()
        try:
            self._wait_until_loaded(name)
            self._screen_one()
            self._triton.mark_started()
            self._start_http()
        except BaseException as error:
            self._triton.stop()
            if isinstance(error, ArtUnmaskedError):
                raise ServeError(f"the server did not start: {error}\n{self._triton.last_output()}".strip()) from error
            raise
        self._watcher = threading.Thread(target=self._watch, name="triton-watcher", daemon=True)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()  # first, since its calls in flight need Triton
        self._stopping.set()
        self._watcher.join()

    def wait(self) -> None:
        """Block until the server has stopped. Raises `ServeError` if it stopped because part of it died."""
        while self._watcher.is_alive():
            time.sleep(_POLL_SECONDS)  # not `join`: interrupted by a signal, it takes the thread for finished
        if self._death is not None:
            raise ServeError(f"the server has stopped because {self._death}")

    def _launch(self, installation: Installation, name: str) -> TritonProcess:
        temporary = tempfile.gettempdir()
        # Triton starts its workers through a shell, without quoting their paths.
        folder = Path(temporary if re.fullmatch(r"[\w/.-]+", temporary, re.ASCII) else "/tmp") / name
        models, backends = folder / "models", folder / "backends"
        try:
            folder.mkdir(mode=0o700)
            write_repository(models, self._bundle.manifest, self._settings)
            installation.link_backends(backends, self._native.backend if self._native else None)
            command = installation.command(
                name=name, models=models, backends=backends, port=self.port, gpu=self._settings.device == "cuda"
            )
            environment = installation.environment(mirror_this_python(folder / "python")) | self._secrets
            return TritonProcess(command, environment, folder)
        except BaseException as error:
            keeper.remove_traces(folder)
            if isinstance(error, OSError):
                raise ServeError(f"cannot set the server up in {folder}: {error.strerror}") from error
            raise

    def _wait_until_loaded(self, name: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with open_channel(Address.read(self.address), Credentials()) as triton:
            while (death := self._triton.death()) is None and time.monotonic() < deadline:
                # By name, since another server may have taken the port after we checked it.
                with contextlib.suppress(InferenceServerException):
                    if triton.get_server_metadata(client_timeout=1).name == name:
                        return
                time.sleep(_POLL_SECONDS)
        raise ServeError(death or f"Triton was still loading after {_START_SECONDS} seconds")

    def _screen_one(self) -> None:
        """Send real work through every step, which also warms them up."""
        image = io.BytesIO()
        Image.effect_mandelbrot((512, 512), (-2, -1.5, 1, 1.5), 50).save(image, "JPEG")
        with Client(self.address) as client:
            client.screen(image.getvalue())

    def _start_http(self) -> None:
        self._http.enter_context(
            http_api(
                ports.HOST,
                self.port + HTTP_OFFSET,
                triton=self.address,
                fingerprint=self._bundle.manifest.fingerprint,
                gallery=self._gallery,
                tokens=self._tokens,
                cases=self._cases,
                authority=self._authority,
            )
        )

    def _watch(self) -> None:
        while self._death is None and not self._stopping.wait(_POLL_SECONDS):
            self._death = self._triton.death()
        self._triton.stop()
