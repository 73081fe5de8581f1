"""`artunmasked export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from artunmasked.cli.errors import UsageError
from artunmasked.cli.options import BundleOption, DeviceOption
from artunmasked.devices import check_device


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder to write.")],
    preset: Annotated[
        Literal["compact", "paper"], typer.Option(help="Our own models, or the paper's: DINOv3, CLIP and SPAI.")
    ] = "compact",
    embedder: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="compact: a folder with facebook/dinov2-small, in place of the hub. paper: a folder or a hub name.",
        ),
    ] = None,
    backbone: Annotated[
        Path | None, typer.Option(metavar="DIR", help="compact: a folder with timm's ViT-Tiny, in place of the hub.")
    ] = None,
    detector: Annotated[
        Path | None, typer.Option(metavar="FILE", help="compact: a detector from `train`, in place of ours.")
    ] = None,
    spai: Annotated[Path | None, typer.Option(metavar="FILE", help="paper: the SPAI authors' checkpoint.")] = None,
    clip: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="paper: ViT-B-16 (the default), ViT-L-14, ViT-H-14, a folder or a hub name."
        ),
    ] = None,
    vocabulary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="paper: a TOML file of concepts, in place of ours.")
    ] = None,
    tiles: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=25, help="paper: the most tiles that SPAI reads (5).")
    ] = None,
    backend: Annotated[
        Literal["onnxruntime", "tensorrt"] | None,
        typer.Option(help="Write the networks of --bundle for this Triton backend, to use with `serve --networks`."),
    ] = None,
    bundle: BundleOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Build a bundle of models, to use with --bundle where there is no torch or no network."""
    for_paper: dict[str, Any] = {"spai": spai, "clip": clip, "vocabulary": vocabulary, "tiles": tiles}
    for_paper = {name: value for name, value in for_paper.items() if value is not None}
    if backend is not None:
        if embedder or backbone or detector or for_paper or preset != "compact":
            raise UsageError("--backend converts a finished bundle: export that first, and name it with --bundle")
        check_device(device)  # now, since the bundle may take minutes to build

        from artunmasked.default_bundle import find_bundle
        from artunmasked_export.native import write_native

        write_native(folder, find_bundle(bundle), backend, device)
        typer.echo(folder.resolve())
        return
    if device != "cpu":
        raise UsageError("a bundle serves every device: --device goes with --backend")
    if preset == "paper":
        if backbone is not None:
            raise UsageError("--backbone is the `compact` preset's: the checkpoint in --spai holds its own")
        if detector is not None:
            raise UsageError("--detector is the `compact` preset's: the `paper` preset takes --spai")
        if spai is None:
            raise UsageError(
                "--preset paper needs --spai FILE: the checkpoint that github.com/mever-team/spai links to"
            )

        from artunmasked_export.paper import PaperPreset, build_paper_bundle

        models = PaperPreset(embedder=embedder or PaperPreset.embedder, **for_paper)
        typer.echo(build_paper_bundle(folder, models).folder)
        return
    if for_paper:
        raise UsageError(f"--{next(iter(for_paper))} goes with --preset paper")

    from artunmasked_export.build import build_bundle
    from artunmasked_export.presets import COMPACT

    compact = COMPACT.with_detector(detector) if detector else COMPACT
    embedder_folder = Path(embedder) if embedder else None
    typer.echo(build_bundle(folder, compact, embedder_folder=embedder_folder, backbone_folder=backbone).folder)
