"""The `serve` command."""

import signal
from pathlib import Path
from typing import Annotated, Literal

import typer

from artunmasked.cli.case import AuthorityOption, open_store
from artunmasked.cli.errors import UsageError
from artunmasked.cli.options import BundleOption, DeviceOption, EngineOption, PolicyOption
from artunmasked_client.protocol import DEFAULT_PORT

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def serve(
    gallery: Annotated[
        str | None,
        typer.Option(
            "--gallery",
            metavar="GALLERY",
            envvar="ARTUNMASKED_GALLERY",
            help="A folder or a postgresql:// URL to match against. Without one, AI detection alone.",
        ),
    ] = None,
    bundle: BundleOption = None,
    policy: PolicyOption = None,
    host: Annotated[
        str, typer.Option(metavar="IP", help="Where to listen. Any but loopback needs ARTUNMASKED_READ_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", help="The gRPC port. Metrics are on N+1, HTTP on N+2.")
    ] = DEFAULT_PORT,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="A PEM chain, for TLS on every port.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its key.")] = None,
    max_waiting: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Refuse uploads while this many wait. By default, 128.")
    ] = None,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], typer.Option(help="At info, each call has a line on stderr.")
    ] = "info",
    device: DeviceOption = "cpu",
    engine: EngineOption = "auto",
    networks: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Run the networks on Triton's own backend, from `export --backend`."),
    ] = None,
    cases: Annotated[
        str | None,
        typer.Option(metavar="FILE|URL", envvar="ARTUNMASKED_CASES", help="Keep cases here, in SQLite or PostgreSQL."),
    ] = None,
    authority: AuthorityOption = None,
) -> None:
    """Serve screening over gRPC and HTTP, on NVIDIA Triton. By default, to this machine alone."""
    from artunmasked.serving.certificate import Certificate
    from artunmasked.serving.endpoint import Endpoint, read_host
    from artunmasked.serving.installation import Installation
    from artunmasked.serving.logs import log_as_json
    from artunmasked.serving.ports import check_ports
    from artunmasked.serving.tokens import Tokens

    # The server checks these too, but building a bundle takes minutes, and they should not fail after that.
    Installation.find()
    if (tls_cert is None) != (tls_key is None):
        raise UsageError("give both --tls-cert and --tls-key, or neither")
    certificate = Certificate.read(tls_cert, tls_key) if tls_cert and tls_key else None
    endpoint = Endpoint(read_host(host), port, Tokens.from_environment(), certificate)
    check_ports(port, str(endpoint.host))
    store = open_store(cases, authority, create=True) if cases else None

    from artunmasked.default_bundle import find_bundle
    from artunmasked.serving.server import Server

    for number in _STOP_SIGNALS:
        signal.signal(number, _stop)
    server = Server(
        find_bundle(bundle),
        gallery,
        host=host,
        port=port,
        policy=policy,
        engine=engine,
        device=device,
        networks=networks,
        tokens=endpoint.tokens,
        certificate=certificate,
        max_waiting=max_waiting,
        cases=store,
        authority=authority,
    )
    log_as_json(log_level)
    with server:
        details = f"{server.engine}; HTTP {server.http_url}; metrics {server.metrics_url}"
        typer.echo(f"ArtUnmasked is ready on {server.address} ({details})")
        server.wait()


def _stop(*_: object) -> None:
    """Unwind through the server's clean-up, which a second signal must not cut short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise SystemExit(0)
