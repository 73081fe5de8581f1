"""The commands that made the embedder's files in `weights/`. Run `python -m artunmasked_export.training --help`."""

from pathlib import Path
from typing import Annotated

import typer

from artunmasked_export.presets import COMPACT
from artunmasked_export.training.projections import embed_variations, fit_projections, save_projections
from artunmasked_export.training.styles import embed_works, fit_attribution, save_space

app = typer.Typer(add_completion=False)
Out = Annotated[Path, typer.Option(help="The file to write.")]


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
