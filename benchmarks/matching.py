"""How many edited works are traced to their source, and how many other works are matched wrongly."""

import random
from collections import Counter
from pathlib import Path

import typer
from PIL import Image

from artunmasked import Screener
from artunmasked.default_bundle import find_bundle
from artunmasked.evaluation.edits import EDITS, edited
from artunmasked.intake.decode import decode
from setting import files_below, indexed


def main(works: Path, others: list[Path], bundle: Path | None = None, each: int = 40) -> None:
    """Index WORKS; screen EACH of them under every edit, and the folders of OTHERS, which hold none of them."""
    models, references = find_bundle(bundle), files_below(works)
    sources = random.Random(0).sample(references, each)
    images = [Image.fromarray(decode(source.read_bytes()).pixels) for source in sources]
    with indexed(models, references) as gallery, Screener(gallery, models) as screener:
        for edit in EDITS:
            results = screener.screen_many(edited(image, edit, seed) for seed, image in enumerate(images))
            relations = Counter(
                next((match.relation for match in result.matches if match.work == str(source)), "missed")
                for source, result in zip(sources, results, strict=True)
            )
            print(f"{edit:>14}: " + ", ".join(f"{relations[key]} {key}" for key in ("copy", "imitation", "missed")))
        for folder in others:
            screened = list(screener.screen_many(files_below(folder)))
            matched = [result for result in screened if result.matches]
            print(f"{folder}: {len(matched)} of {len(screened)} matched")
            for result in matched:
                print(f"    {result.source}: {result.matches[0]}")


if __name__ == "__main__":
    typer.run(main)
