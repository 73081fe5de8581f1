"""The detector's labels and AUC on folders of human and generated images, through the shipped runtime."""

from collections import Counter, defaultdict
from pathlib import Path

import typer
from sklearn.metrics import roc_auc_score

from artunmasked import Screener
from setting import files_below


def main(human: Path, generated: Path, bundle: Path | None = None) -> None:
    """Screen HUMAN and GENERATED, and report each folder below them apart."""
    truths, probabilities = [], []
    labels: defaultdict[Path, Counter[str]] = defaultdict(Counter)
    with Screener(bundle=bundle) as screener:
        for truth, folder in enumerate((human, generated)):
            for result in screener.screen_many(files_below(folder)):
                labels[Path(result.source).parent][result.ai.label if result.ai else "error"] += 1
                if result.ai:
                    truths.append(truth)
                    probabilities.append(result.ai.probability)
    for folder, counts in labels.items():
        print(f"{folder}: {dict(sorted(counts.items()))}")
    print(f"AUC {roc_auc_score(truths, probabilities):.3f} on {len(truths)} images")


if __name__ == "__main__":
    typer.run(main)
