"""`artunmasked train`."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from artunmasked.cli import terminal
from artunmasked.cli.errors import SOME_FAILED, UsageError
from artunmasked.cli.inputs import Input, Inputs
from artunmasked.cli.options import DeviceOption, paths_option, rate_option

_MARK = ".artunmasked-training"
_TRUTHS = ("human", "generated")


def _epochs_option(text: str) -> Any:
    return typer.Option(metavar="N", min=0, help=f"Passes over the images {text}.")


def _download_option(model: str) -> Any:
    return typer.Option(metavar="DIR", help=f"A folder with {model}, in place of the hub.")


def train(
    human: Annotated[list[Path], paths_option("Human work, with a folder for each artist or other source.")],
    generated: Annotated[list[Path], paths_option("Generated images, with a folder for each generator.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or that of a run to resume.")],
    start: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fine-tune this detector, in place of the shipped one.")
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start from the published backbone alone.")
    ] = False,
    mfm_epochs: Annotated[float, _epochs_option("for masked frequency modelling of the backbone")] = 0,
    spai_epochs: Annotated[float, _epochs_option("for SPAI")] = 3,
    tune_backbone: Annotated[bool, typer.Option("--tune-backbone", help="Train the backbone along with SPAI.")] = False,
    false_accusation_rate: Annotated[float, rate_option("The share of human work that may be labelled ai")] = 0.01,
    device: DeviceOption = "cpu",
    seed: Annotated[int, typer.Option(metavar="S", min=0, max=2**32, help="Chooses all that is random.")] = 0,
    embedder: Annotated[Path | None, _download_option("facebook/dinov2-small")] = None,
    backbone: Annotated[Path | None, _download_option("timm's ViT-Tiny")] = None,
) -> None:
    """Train the detector on your own images. Run the same command again to resume it."""
    if start and from_scratch:
        raise UsageError("give --start or --from-scratch, not both")
    if not math.isfinite(mfm_epochs + spai_epochs):
        raise UsageError("epochs must be finite numbers")
    if out.exists() and not (out / _MARK).exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} is in use, and not by a training run: name a new folder for --out")
    labelled = [Inputs(paths, None, ours=[out]) for paths in (human, generated)]
    for inputs in labelled:
        inputs.require_any()

    from artunmasked_export.presets import COMPACT
    from artunmasked_export.training.detection import train as training
    from artunmasked_export.training.detection.folds import FOLDS
    from artunmasked_export.training.detection.run import Run
    from artunmasked_export.training.detection.samples import Example

    examples = [
        Example(upload=item.upload(), generated=bool(truth), source=_source(item))
        for truth, inputs in enumerate(labelled)
        for item in inputs
    ]
    recipe = training.Recipe(
        from_scratch=from_scratch,
        mfm_epochs=mfm_epochs,
        spai_epochs=spai_epochs,
        tune_backbone=tune_backbone,
        false_accusation_rate=false_accusation_rate,
    )
    run = Run(folder=out, seed=seed, device=device, progress=terminal.progress)
    preset = COMPACT.with_detector(start) if start else COMPACT
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()
    skipped = []

    def skip(example: Example, cause: str) -> None:
        skipped.append(example)
        terminal.note(f"Left out {example.upload.name}: {cause}")

    report = training.train(preset, examples, recipe, run, skip, embedder_folder=embedder, backbone_folder=backbone)
    terminal.emit(f"Held out, in {FOLDS} folds:")
    for name, areas in report.auc.items():
        terminal.emit(f"  AUC of {name}: {', '.join(f'{area:.3f}' for area in areas)}")
    for row in report.sources:
        terminal.emit(
            f"  {_TRUTHS[row.generated]}/{terminal.printable(row.source)}: {terminal.counted(row.ai.total, 'image')}, "
            f"{row.ai.value:.1%} ai, {row.uncertain.value:.1%} uncertain"
        )
    terminal.emit(f"Labels: human below {report.policy.human_below}, ai from {report.policy.ai_from}")
    for truth in sorted({_TRUTHS[row.generated] for row in report.sources if row.fold is None}):
        terminal.note(
            f"The {truth} images come from fewer than {FOLDS} folders, so no source was held out whole: "
            "the figures and thresholds hold for these sources only."
        )
    terminal.note(f"To screen with it: artunmasked export BUNDLE --detector {out / training.DETECTOR}")
    if skipped:
        raise typer.Exit(SOME_FAILED)


def _source(item: Input) -> str:
    """Name the first folder below the one that was given, or else the one that holds the file."""
    folder, _, below = item.name.partition("/")
    return (folder if below else item.path.absolute().parent.name).encode("utf-8", "backslashreplace").decode()
