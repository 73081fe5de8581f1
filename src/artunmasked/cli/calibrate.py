"""`artunmasked calibrate`."""

import os
import random
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from artunmasked.cli import terminal
from artunmasked.cli.errors import SOME_FAILED, UsageError
from artunmasked.cli.inputs import Inputs
from artunmasked.cli.options import BundleOption, CaptionsOption, paths_option, rate_option
from artunmasked_client import Upload


def calibrate(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The policy file to write.")],
    gallery: Annotated[
        str | None, typer.Option("--gallery", metavar="GALLERY", help="Calibrate matching for this gallery.")
    ] = None,
    false_match_rate: Annotated[float | None, rate_option("The share of unrelated uploads that may match")] = None,
    flags_a_day: Annotated[
        float | None, typer.Option(metavar="N", help="False matches a day; with --traffic, all matches a day.")
    ] = None,
    uploads_a_day: Annotated[int | None, typer.Option(metavar="M", min=1, help="Goes with --flags-a-day.")] = None,
    unrelated: Annotated[
        list[Path] | None, paths_option("Uploads that derive from no work, to use in place of the gallery's own.")
    ] = None,
    traffic: Annotated[
        list[Path] | None, paths_option("A random sample of real uploads. Its true matches count as flags too.")
    ] = None,
    human: Annotated[list[Path] | None, paths_option("Calibrate detection on uploads known to be human work.")] = None,
    false_accusation_rate: Annotated[
        float | None, rate_option("The share of human work that may be labelled ai")
    ] = None,
    generated: Annotated[list[Path] | None, paths_option("Generated images, to report how many are caught.")] = None,
    pairs: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Calibrate `compare` on pairs: upload, reference, label, rater.")
    ] = None,
    equal_weights: Annotated[
        bool, typer.Option("--equal-weights", help="With --pairs: a channel is the plain mean of its metrics.")
    ] = False,
    captions: CaptionsOption = None,
    sample: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="The most to draw from each set. By default 2,000 works, and all files."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="Chooses the samples and the edits.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the policy and its notes as JSON.")] = False,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from this policy file, in place of the bundle's own.")
    ] = None,
    bundle: BundleOption = None,
) -> None:
    """Set thresholds for a rate of false matches or false accusations, or from labelled pairs, as a policy file."""
    match_rate = _match_rate(false_match_rate, flags_a_day, uploads_a_day, all_flags=bool(traffic))
    if unrelated and traffic:
        raise UsageError("give --unrelated or --traffic, not both")
    if (gallery is None) != (match_rate is None) or (gallery is None and (unrelated or traffic)):
        raise UsageError("matching needs --gallery, and either --false-match-rate or --flags-a-day")
    if (not human) != (false_accusation_rate is None) or (generated and not human):
        raise UsageError("detection needs both --human and --false-accusation-rate")
    if (equal_weights or captions) and pairs is None:
        raise UsageError("--equal-weights and --captions go with --pairs")
    if gallery is None and not human and pairs is None:
        raise UsageError("give --gallery with --false-match-rate, or --human with --false-accusation-rate, or --pairs")
    _check_writable(out)

    def drawn(paths: list[Path] | None) -> list[Upload]:
        if not paths:
            return []
        inputs = Inputs(paths, None, ours=[gallery, out, bundle, policy])
        inputs.survey(output=out)
        uploads = [item.upload() for item in inputs]
        return random.Random(seed).sample(uploads, sample) if sample and sample < len(uploads) else uploads

    negatives, humans, machines = map(drawn, (unrelated or traffic, human, generated))

    from artunmasked.calibration.bench import Bench
    from artunmasked.calibration.detection import calibrate_detection, require_enough
    from artunmasked.calibration.evidence import calibrate_evidence
    from artunmasked.calibration.matching import SAMPLE, calibrate_matching
    from artunmasked.cli.backend import load_captioner
    from artunmasked.cli.calibration_table import Notes, calibration_lines
    from artunmasked.cli.pairs_file import read_ratings
    from artunmasked.default_bundle import find_bundle
    from artunmasked.gallery import Gallery
    from artunmasked.policy import ErrorRate
    from artunmasked.policy_file import policy_in_force, write_policy
    from artunmasked.runtime.engines import load_networks
    from artunmasked.runtime.tuning import choose_engines

    if false_accusation_rate:  # these now, since the bundle may take minutes to build
        require_enough(len(humans), false_accusation_rate)
    if gallery:
        Gallery.open(gallery).close()
    ratings = read_ratings(pairs) if pairs else []
    models = find_bundle(bundle)
    start = policy_in_force(policy, models, gallery)
    detection, matching, notes = start.detection, start.matching, Notes(seed=seed, uploads_a_day=uploads_a_day)
    fusion, error_rate = start.evidence, start.error_rate
    with ExitStack() as stack:
        opened = gallery and stack.enter_context(Gallery.open(gallery, fingerprint=models.manifest.fingerprint))
        bench = Bench(models, load_networks(models, choose_engines(models, "auto")), terminal.progress)
        if false_accusation_rate:
            detection, notes.detection = calibrate_detection(bench, detection, false_accusation_rate, humans, machines)
            accused, images = notes.detection.accused.after, "the operator's own, which also set the threshold"
            error_rate = ErrorRate(
                ai_from=detection.ai_from, accused=accused.count, humans=accused.total, images=images
            )
        if opened and match_rate:
            matching, notes.matching = calibrate_matching(
                bench,
                opened,
                matching,
                match_rate,
                uploads=negatives or None,
                all_flags=bool(traffic),
                sample=sample or SAMPLE,
                seed=seed,
            )
        if ratings:
            fusion, notes.evidence = calibrate_evidence(
                bench, matching, ratings, captioner=load_captioner(captions), equal_weights=equal_weights, seed=seed
            )
    fitted = msgspec.structs.replace(
        start, detection=detection, matching=matching, evidence=fusion, error_rate=error_rate
    )
    write_policy(out, models, fitted, msgspec.structs.asdict(notes))

    as_text = calibration_lines(start, fitted, notes)
    for line in [terminal.json_line({"policy": fitted, "notes": notes})] if as_json else as_text:
        terminal.emit(line)
    if notes.matching and notes.matching.imitations.basis == "too_little_data":
        terminal.note("There was too little data to show that the false-match rate is met.")
    if machines and notes.detection and not notes.detection.caught:
        terminal.note("None of the generated images could be judged from its pixels, so the catch is not measured.")
    terminal.note(f"Wrote {out}: give it to `screen`, `compare` or `serve` as --policy.")
    if notes.failures():
        raise typer.Exit(SOME_FAILED)


def _match_rate(rate: float | None, flags: float | None, uploads: int | None, *, all_flags: bool) -> float | None:
    if rate is not None and (flags is not None or uploads is not None):
        raise UsageError("give --false-match-rate, or --flags-a-day with --uploads-a-day, not both")
    if all_flags and flags is None:
        raise UsageError("--traffic holds true matches too, so it goes with --flags-a-day and --uploads-a-day")
    if flags is None and uploads is None:
        return rate
    if flags is None or uploads is None:
        raise UsageError("--flags-a-day and --uploads-a-day go together")
    if not 0 < flags < uploads:
        raise UsageError("--flags-a-day must be above 0, and below --uploads-a-day")
    return flags / uploads


def _check_writable(out: Path) -> None:
    """Refuse before the work is done, which takes minutes."""
    if out.exists() and (not out.is_file() or out.suffix.lower() != ".json"):
        raise UsageError(f"{out} exists and is not a .json file: choose another name for --out")
    if not (folder := out.resolve().parent).is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"cannot write {out}: {folder} is not a folder that you may write to")
