"""Read the CSV of labelled pairs that `calibrate --pairs` takes."""

from pathlib import Path

from artunmasked.calibration.evidence import Rating
from artunmasked.cli.errors import UsageError
from artunmasked.cli.inputs import Input
from artunmasked.cli.manifest import Manifest, bare
from artunmasked.evaluation.labels import comparable
from artunmasked_client.cases import PairLabel

_COLUMNS = {
    "path": ("upload", "query"),
    "reference": ("reference", "original"),
    "label": ("label", "class", "decision"),
    "rater": ("rater", "reviewer"),
}
_LABELS: dict[str, PairLabel] = {
    **dict.fromkeys(("derived", "copy", "imitation", "probablederivation", "1", "yes", "true"), "derived"),
    **dict.fromkeys(("independent", "unrelated", "0", "no", "false"), "independent"),
    "influence": "influence",
}


def read_ratings(file: Path) -> list[Rating]:
    """Return a rating for each row, or refuse the file at its first mistake."""
    manifest, ratings = Manifest(file, "artist", _COLUMNS), []
    seen: dict[tuple[Path, Path, str], tuple[PairLabel, int]] = {}
    for row in manifest:
        if "reference" not in row.fields:
            raise manifest.error(row.line, "no reference is given: fill in a `reference` column with a file's path")
        if (label := _LABELS.get(bare(word := row.fields.get("label", "")))) is None:
            raise manifest.error(row.line, f"the `label` must be derived, influence or independent, not {word!r}")
        reference, rater = manifest.locate(row.fields["reference"]), comparable(row.fields.get("rater", "")).casefold()
        earlier, line = seen.setdefault((row.path, reference, rater), (label, row.line))
        if earlier != label:
            raise manifest.error(
                row.line, f"line {line} has another label for this pair: delete one, or name each `rater`"
            )
        upload, reference_upload = (Input(path, path.name).upload() for path in (row.path, reference))
        ratings.append(
            Rating(
                upload=upload,
                reference=reference_upload,
                label=label,
                rater=rater,
                artist=row.owner and comparable(row.owner),
            )
        )
    if not ratings:
        raise UsageError(f"{file} lists no pairs")
    return ratings
