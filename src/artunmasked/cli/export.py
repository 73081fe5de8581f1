"""`artunmasked export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from artunmasked.cli.errors import UsageError
from artunmasked.cli.options import BundleOption, DeviceOption
from artunmasked.devices import check_device


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder to write.")],
    embedder: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A download of facebook/dinov2-small, to use in place of the hub."),
    ] = None,
    backbone: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A download of timm's ViT-Tiny, to use in place of the hub.")
    ] = None,
    backend: Annotated[
        Literal["onnxruntime", "tensorrt"] | None,
        typer.Option(help="Write the networks of --bundle for this Triton backend, to use with `serve --networks`."),
    ] = None,
    bundle: BundleOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Build a bundle of models, to use with --bundle where there is no torch or no network."""
    if backend is not None:
        if embedder is not None or backbone is not None:
            raise UsageError("--backend converts a finished bundle: export that first, and name it with --bundle")
        check_device(device)  # now, since the bundle may take minutes to build

        from artunmasked.default_bundle import find_bundle
        from artunmasked_export.native import write_native

        write_native(folder, find_bundle(bundle), backend, device)
        typer.echo(folder.resolve())
        return
    if device != "cpu":
        raise UsageError("a bundle serves every device: --device goes with --backend")

    from artunmasked_export.build import build_bundle

    typer.echo(build_bundle(folder, embedder_folder=embedder, backbone_folder=backbone).folder)
