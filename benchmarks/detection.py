"""The detector on folders of human and generated images, from pixels alone, through the shipped runtime.

Each image first goes through the random chain of reshaping, resizing and encoding that training gives both classes.
That also strips its metadata.
"""

import hashlib
import io
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from artunmasked.arrays import Floats, Tensors
from artunmasked.bundle import Bundle
from artunmasked.case import Case
from artunmasked.default_bundle import find_bundle
from artunmasked.detection.detector import Detector
from artunmasked.evaluation.rates import Rate
from artunmasked.evaluation.roc import auc, humans_needed, operating_point
from artunmasked.intake.decode import decode
from artunmasked.intake.prepare import prepare
from artunmasked.runtime.engines import load_networks
from artunmasked.runtime.network import AGGREGATOR, EMBEDDER, TILE_ENCODER
from artunmasked.runtime.rows import usable_cores
from artunmasked.runtime.tuning import choose_engines
from artunmasked_client import AiAssessment
from artunmasked_export.networks.detector import READINGS
from artunmasked_export.training.detection.chain import repost
from setting import files_below, machine


def saved(image: Image.Image, codec: str = "PNG", quality: int = 0) -> bytes:
    file = io.BytesIO()
    image.save(file, codec, quality=quality, compress_level=0)
    return file.getvalue()


def noisy(image: Image.Image) -> bytes:
    pixels = np.random.default_rng(0).normal(np.asarray(image), 5)
    return saved(Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)))


WEAR: dict[str, Callable[[Image.Image], bytes]] = {
    **{f"JPEG {quality}": partial(saved, codec="JPEG", quality=quality) for quality in (85, 70, 40)},
    "WebP 75": partial(saved, codec="WEBP", quality=75),
    "Noise of 5 levels": noisy,
    "Half size": lambda image: saved(image.resize((image.width // 2, image.height // 2), Image.Resampling.LANCZOS)),
}


@dataclass(frozen=True, kw_only=True)
class Item:
    path: Path
    source: str
    generated: bool


@dataclass(frozen=True, kw_only=True)
class Judged:
    item: Item
    ai: AiAssessment
    readings: Floats
    outside: list[float]  # what a file shows without its pixels


class Judge:
    def __init__(self, bundle: Bundle, *, reposted: bool) -> None:
        self._manifest, self._reposted = bundle.manifest, reposted
        self._networks = load_networks(bundle, choose_engines(bundle, "auto"))

    def all(self, items: Iterable[Item], wear: Callable[[Image.Image], bytes] | None = None) -> list[Judged]:
        with ThreadPoolExecutor(usable_cores()) as pool:
            return list(pool.map(partial(self._one, wear=wear), items))

    def _one(self, item: Item, wear: Callable[[Image.Image], bytes] | None) -> Judged:
        geometry, data = self._manifest.geometry, item.path.read_bytes()
        if self._reposted:
            rng = np.random.default_rng(int(hashlib.sha256(data).hexdigest()[:16], 16))
            data = repost(decode(data).pixels, rng, least_side=geometry.tile)
        if wear:
            data = wear(Image.fromarray(decode(data).pixels))
        upload = prepare(data, geometry)
        upload.provenance.clear()
        embedded = self._networks[EMBEDDER]({"pixels": upload.square[None]})
        case = Case(
            source="",
            uploader=None,
            upload=upload,
            embedding=embedded["embedding"][0],
            patches=embedded["patches"][0],
            first_tile=self._networks[TILE_ENCODER]({"pixels": upload.tiles[:1]})["features"][0],
        )
        answers: Tensors = {}

        def aggregator(inputs: Tensors) -> Tensors:
            answers.update(self._networks[AGGREGATOR](inputs))
            return answers

        detector = Detector({**self._networks, AGGREGATOR: aggregator}, geometry, self._manifest.policy.detection)
        (ai,) = detector.assess([case])
        return Judged(item=item, ai=ai, readings=answers["readings"][0], outside=outside(data))


def outside(data: bytes) -> list[float]:
    image = Image.open(io.BytesIO(data))
    coarseness = np.mean(image.quantization[0]) if image.format == "JPEG" else 0
    return [image.format == "PNG", image.format == "WEBP", *image.size, image.width / image.height, coarseness]


def by_class(judged: list[Judged], values: Iterable[float] | None = None) -> tuple[Floats, Floats]:
    values = np.array([each.ai.probability for each in judged] if values is None else list(values))
    generated = np.array([each.item.generated for each in judged])
    return values[~generated], values[generated]


def labelled(judged: list[Judged], label: str) -> list[Rate]:
    return [Rate.of(side.sum(), len(side)) for side in by_class(judged, (each.ai.label == label for each in judged))]


def leak(judged: list[Judged]) -> Floats:
    """Score each image by a classifier that learnt the other images' formats, sizes and JPEG qualities."""
    return cross_val_predict(
        RandomForestClassifier(min_samples_leaf=5, random_state=0),
        [each.outside for each in judged],
        [each.item.generated for each in judged],
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
        method="predict_proba",
    )[:, 1]


def report(judged: list[Judged]) -> None:
    print("\n| Source | Images | `ai` | `uncertain` | `human` |\n|---|---|---|---|---|")
    for source in dict.fromkeys(each.item.source for each in judged):
        labels = [each.ai.label for each in judged if each.item.source == source]
        print("|", source, "|", len(labels), *(f"| {labels.count(one)}" for one in ("ai", "uncertain", "human")), "|")
    human, generated = by_class(judged)
    print(f"\nAUC of the fusion: {auc(human, generated)}")
    for index, name in enumerate(READINGS):
        print(f"AUC of {name} alone: {auc(*by_class(judged, (each.readings[index] for each in judged)))}")
    print(f"AUC of format, size and JPEG quality alone: {auc(*by_class(judged, leak(judged)))}")
    print(f"Two-way accuracy at even odds: {Rate.of(np.sum(human < 0.5) + np.sum(generated >= 0.5), len(judged))}")
    for label in ("ai", "uncertain", "human"):
        print("Labelled {}: human {}, generated {}".format(label, *labelled(judged, label)))
    for budget in (0.01, 0.001):
        point = operating_point(human, generated, budget)
        too_few = "; too few human images to show that rate" if len(human) < humans_needed(budget) else ""
        print(f"Caught with at most {budget:.1%} of these human images accused: {point.caught}{too_few}")
    print(f"Tiles an image: {np.mean([each.ai.tiles for each in judged]):.2f}")
    print(f"Not judged: {sum(each.ai.reason is not None for each in judged)}", flush=True)


def report_wear(name: str, judged: list[Judged]) -> None:
    accused, caught = labelled(judged, "ai")
    unjudged = sum(each.ai.reason is not None for each in judged)
    print(f"| {name} | {auc(*by_class(judged)).value:.3f} | {accused} | {caught} | {unjudged} |", flush=True)


def main(
    human: Path,
    generated: Path,
    worn: Annotated[int, typer.Option(help="Also wear down this many of the images, in six ways.")] = 0,
    as_published: Annotated[bool, typer.Option(help="Skip the chain. Metadata is still ignored.")] = False,
    bundle: Annotated[Path | None, typer.Option(envvar="ARTUNMASKED_BUNDLE")] = None,
) -> None:
    """Judge the images in HUMAN/<source>/ and GENERATED/<source>/."""
    items = [
        Item(path=path, source=f"{folder.name}/{path.relative_to(folder).parts[0]}", generated=folder is generated)
        for folder in (human, generated)
        for path in files_below(folder)
    ]
    judge = Judge(find_bundle(bundle), reposted=not as_published)
    print(machine())
    report(judged := judge.all(items))
    if worn:
        some = [judged[index] for index in np.random.default_rng(0).permutation(len(judged))[:worn]]
        print(f"\n| {len(some)} images | AUC | Human, `ai` | Generated, `ai` | Not judged |\n|---|---|---|---|---|")
        report_wear("Unworn", some)
        for name, wear in WEAR.items():
            report_wear(name, judge.all((each.item for each in some), wear))


if __name__ == "__main__":
    typer.run(main)
