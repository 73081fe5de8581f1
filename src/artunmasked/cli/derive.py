"""`artunmasked derive`."""

import heapq
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from artunmasked.cli import terminal
from artunmasked.cli.errors import SOME_FAILED, UsageError
from artunmasked.cli.inputs import Inputs
from artunmasked.cli.manifest import bare
from artunmasked.cli.options import PathsArgument
from artunmasked.cli.walk import require_new_folder
from artunmasked.cli.works import ArtistOption, Works, WorksManifestOption
from artunmasked_client import ImageError, Upload

if TYPE_CHECKING:
    from artunmasked.evaluation.derivation import Picture, Recipe

_IMG2IMG = "img2img"
_STRENGTH = 0.4


def derive(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder for the images and labels.csv.")],
    paths: PathsArgument = None,
    edit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Such as mirror, caption or repaint. Repeat it for more. By default, all."),
    ] = None,
    each: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Images of each work by each edit.")] = 1,
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="Use only N works, drawn by the seed.")] = None,
    seed: Annotated[int, typer.Option(metavar="S", help="The same seed gives the same images.")] = 0,
    scenes: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Pictures, in no gallery, to set works in. By default, painted ones."),
    ] = None,
    artist: ArtistOption = None,
    manifest: WorksManifestOption = None,
    diffusion: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FOLDER", help="A diffusers model, which adds the edit img2img.")
    ] = None,
    strength: Annotated[
        list[float] | None,
        typer.Option(
            metavar="X", help=f"How far img2img strays, up to 1. Repeat it for more. By default, {_STRENGTH}."
        ),
    ] = None,
    prompt: Annotated[str, typer.Option(metavar="TEXT", help="What img2img is asked for.")] = "a painting",
    steps: Annotated[int, typer.Option(metavar="N", min=1, help="Denoising steps at a strength of 1.")] = 30,
) -> None:
    """Make copies and imitations of works, with labels for `evaluate`. Name the works as you did for `index`."""
    works = Works(paths, artist, manifest, ours=[out, scenes])
    require_new_folder(out, "--out")

    from artunmasked.cli.derived_folder import DerivedFolder
    from artunmasked.evaluation.derivation import edit_recipe, seed_for

    names = _edit_names(edit, diffusion)
    if strength and diffusion is None:
        raise UsageError("--strength is for img2img: give --diffusion too")
    loaders = _scenes(scenes) if scenes else []
    recipes = [edit_recipe(name, loaders) for name in names if name != _IMG2IMG]
    if diffusion is not None:
        recipes += _img2img(diffusion, strength or [_STRENGTH], prompt, steps)

    chosen = heapq.nsmallest(sample, works, key=lambda work: seed_for(seed, work.id)) if sample else list(works)
    folder = DerivedFolder(out, recipes, each=each, seed=seed)
    folder.fill(chosen)
    made = f"Made {terminal.counted(folder.counts['images'], 'image')} from {terminal.counted(len(chosen), 'file')}"
    terminal.note(f"{made}, and skipped {folder.counts['skipped']:,}. The labels are in {folder.labels}.")
    if folder.counts["skipped"]:
        raise typer.Exit(SOME_FAILED)


def _edit_names(asked: list[str] | None, diffusion: str | None) -> list[str]:
    from artunmasked.evaluation.edits import EDITS, SCENE_EDITS

    known = {bare(name): name for name in (*EDITS, *SCENE_EDITS, _IMG2IMG)}
    if unknown := [name for name in asked or () if bare(name) not in known]:
        raise UsageError(f"there is no edit called {unknown[0]}: choose from {', '.join(known.values())}")
    wanted = set(map(bare, asked or ()))
    if _IMG2IMG in wanted and diffusion is None:
        raise UsageError("the edit img2img needs a model: give --diffusion")
    return [name for key, name in known.items() if key in wanted or not wanted]


def _scenes(folder: Path) -> list[Callable[[], "Picture"]]:
    """Return a loader for each picture that can serve as a scene. A folder of them need not fit in memory."""
    from artunmasked.evaluation.derivation import picture_in
    from artunmasked.evaluation.edits import MOST_ASPECT_IN_A_FRAME, EditError, bounded

    def load(upload: Upload) -> "Picture":
        return bounded(picture_in(upload.read()), most_aspect=MOST_ASPECT_IN_A_FRAME)

    inputs, loaders = Inputs([folder], None, ours=[]), list[Callable[[], "Picture"]]()
    with terminal.progress("Reading scenes", inputs.survey()) as advance:
        for upload in (item.upload() for item in inputs):
            try:
                load(upload)
                loaders.append(partial(load, upload))
            except (ImageError, EditError) as error:
                terminal.note(f"Not using {upload.name} as a scene: {error}")
            advance(1)
    if not loaders:
        raise UsageError(f"{folder} holds no picture to use as a scene")
    return loaders


def _img2img(model: str, strengths: list[float], prompt: str, steps: int) -> list["Recipe"]:
    for strength in strengths:
        if not 0 < strength <= 1:
            raise UsageError(f"--strength must be above 0 and at most 1, not {strength:g}")
        if strength * steps < 1:
            raise UsageError(f"a strength of {strength:g} takes none of the {steps} steps: raise it, or --steps")
    from artunmasked.evaluation.derivation import generated_recipe

    try:
        from artunmasked_export.img2img import Img2Img
    except ModuleNotFoundError as error:
        raise UsageError(
            f"--diffusion needs two extras ({error.name} is missing): pip install 'artunmasked[export,img2img]'"
        ) from error
    painter = Img2Img(model, prompt=prompt, steps=steps)
    groups = {f"{_IMG2IMG} {strength:g}": strength for strength in sorted(strengths)}
    return [generated_recipe(group, partial(painter.repaint, strength=value)) for group, value in groups.items()]
