"""The `serve` command."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from artunmasked.cli.options import BundleOption, DeviceOption, EngineOption, PolicyOption
from artunmasked_client.protocol import DEFAULT_PORT

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def serve(
    gallery: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The gallery to match against. Without one, AI detection alone.")
    ] = None,
    bundle: BundleOption = None,
    policy: PolicyOption = None,
    port: Annotated[int, typer.Option(metavar="N", help="The gRPC port. Metrics are on the next one.")] = DEFAULT_PORT,
    device: DeviceOption = "cpu",
    engine: EngineOption = "auto",
    networks: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Run the networks on Triton's own backend, from `export --backend`."),
    ] = None,
) -> None:
    """Serve screening over gRPC, on NVIDIA Triton, to this machine alone."""
    from artunmasked.serving.installation import Installation
    from artunmasked.serving.ports import check_ports

    # The server checks these too, but building a bundle takes minutes, and they should not fail after that.
    Installation.find()
    check_ports(port)

    from artunmasked.default_bundle import find_bundle
    from artunmasked.serving.server import Server

    for number in _STOP_SIGNALS:
        signal.signal(number, _stop)
    server = Server(
        find_bundle(bundle), gallery, port=port, policy=policy, engine=engine, device=device, networks=networks
    )
    with server:
        typer.echo(f"ArtUnmasked is ready on {server.address} ({server.engine}; metrics {server.metrics_url})")
        server.wait()


def _stop(*_: object) -> None:
    """Unwind through the server's clean-up, which a second signal must not cut short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise SystemExit(0)
