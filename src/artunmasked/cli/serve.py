"""The `serve` command."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from artunmasked.cli.case import AuthorityOption, open_store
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
    port: Annotated[
        int, typer.Option(metavar="N", help="The gRPC port. Metrics are on N+1, HTTP on N+2.")
    ] = DEFAULT_PORT,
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
    """Serve screening over gRPC and HTTP, on NVIDIA Triton, to this machine alone."""
    from artunmasked.serving.installation import Installation
    from artunmasked.serving.ports import check_ports
    from artunmasked.serving.tokens import Tokens

    # The server checks these too, but building a bundle takes minutes, and they should not fail after that.
    Installation.find()
    check_ports(port)
    tokens = Tokens.from_environment()
    store = open_store(cases, authority, create=True) if cases else None

    from artunmasked.default_bundle import find_bundle
    from artunmasked.serving.server import Server

    for number in _STOP_SIGNALS:
        signal.signal(number, _stop)
    server = Server(
        find_bundle(bundle),
        gallery,
        port=port,
        policy=policy,
        engine=engine,
        device=device,
        networks=networks,
        tokens=tokens,
        cases=store,
        authority=authority,
    )
    with server:
        details = f"{server.engine}; HTTP {server.http_url}; metrics {server.metrics_url}"
        typer.echo(f"ArtUnmasked is ready on {server.address} ({details})")
        server.wait()


def _stop(*_: object) -> None:
    """Unwind through the server's clean-up, which a second signal must not cut short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise SystemExit(0)
