"""The commands that made the files in `weights/`. Run `python -m artunmasked_export.training --help`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from safetensors.torch import save_file
from sklearn.metrics import roc_auc_score

from artunmasked_export.presets import COMPACT
from artunmasked_export.training.detector import train_detector
from artunmasked_export.training.projections import embed_variations, fit_projections, save_projections
from artunmasked_export.training.samples import extract_samples
from artunmasked_export.training.styles import embed_works, fit_attribution, save_space
from artunmasked_export.training.thresholds import fit_thresholds

app = typer.Typer(add_completion=False)
Out = Annotated[Path, typer.Option(help="The file to write.")]


@app.command()
def detector(
    human: Path,
    generated: Path,
    out: Out,
    cache: Annotated[Path, typer.Option(help="Keeps the frozen networks' outputs, 0.7 MB an image.")],
    spread: Annotated[list[str] | None, typer.Option(help="A source to split across the folds by image.")] = None,
    seed: int = 0,
) -> None:
    """Train the detector's head on HUMAN/<source>/ and GENERATED/<source>/, and print its thresholds."""
    samples = extract_samples(COMPACT, human, generated, cache)
    head, held_out = train_detector(COMPACT, samples, seed, spread or ())
    save_file(head.state_dict(), out)

    labels, sources = np.array([s.generated for s in samples]), np.array([s.source for s in samples])
    np.savez(cache / "held-out.npz", generated=labels, source=sources, **vars(held_out))
    policy = fit_thresholds(held_out.fused, samples)
    typer.echo(f"{policy}\nWith each source held out:")
    for name, scores in vars(held_out).items():
        typer.echo(f"  AUC, {name}: {roc_auc_score(labels, scores):.3f}")
    probabilities = 1 / (1 + np.exp(-held_out.fused))
    for is_generated, source in sorted(set(zip(labels, sources, strict=True))):
        own = probabilities[(labels == is_generated) & (sources == source)]
        typer.echo(
            f"  {'generated' if is_generated else 'human'}/{source}: {len(own)} images, "
            f"{np.mean(own >= policy.ai_from):.1%} ai, {np.mean(own < policy.human_below):.1%} human"
        )


@app.command()
def projections(works: Path, out: Out, seed: int = 0) -> None:
    """Fit the matcher's projections on the images below WORKS: a few thousand, of many kinds."""
    images = sorted(path for path in works.rglob("*") if path.is_file())
    save_projections(fit_projections(embed_variations(COMPACT, images, seed), seed), out)


@app.command()
def styles(works: Path, out: Out, seed: int = 0) -> None:
    """Fit the style space on WORKS/<artist>/, a few hundred artists without repeats, and print its recipe."""
    space, recipe = fit_attribution(COMPACT, embed_works(COMPACT, works), seed)
    save_space(space, out)
    typer.echo(recipe)


if __name__ == "__main__":
    app()
