"""Calibrate a gallery for a bundle that ships no thresholds of its own, and keep the result with the gallery."""

from collections import Counter

from artunmasked.attribution.recipe import Recipe
from artunmasked.attribution.styles import StyleEncoder, Styles
from artunmasked.calibration.attribution import fit_weights
from artunmasked.calibration.bench import Bench, Progress, quietly
from artunmasked.calibration.errors import CalibrationError
from artunmasked.calibration.matching import calibrate_matching
from artunmasked.calibration.stored import Calibration
from artunmasked.gallery import Gallery
from artunmasked.matching.encoder import WorkEncoder

FALSE_MATCH_RATE = 0.001
FEWEST_ARTISTS, FEWEST_WORKS = 8, 8  # an artist, to fit attribution
_SAMPLE = 500  # works to screen
_WORKS_FOR_ARTISTS, _MOST_ARTISTS, _MOST_WORKS, _GALLERIES = 20_000, 120, 130, 40


def is_due(gallery: Gallery, encoder: WorkEncoder) -> bool:
    """Return whether the bundle calibrates itself, and the gallery is new to it or has doubled since."""
    if not encoder.bundle.manifest.calibrates_itself or not (works := gallery.count()):
        return False
    last = Calibration.of(gallery, encoder.fingerprint)
    return last is None or works >= 2 * last.works


def calibrate_gallery(gallery: Gallery, encoder: WorkEncoder, progress: Progress = quietly) -> Calibration:
    """Fit and store the thresholds. The gallery must have been opened with the encoder's fingerprint."""
    bundle = encoder.bundle
    if not bundle.manifest.calibrates_itself:
        raise CalibrationError("this bundle comes with its thresholds: `artunmasked calibrate` writes others")
    gallery.describe_with(encoder)
    revision, works = gallery.refresh(), gallery.searchable()
    matching, rate_shown = bundle.manifest.policy.matching, False
    if works > 1:
        bench = Bench(bundle, encoder.networks, progress)
        matching, fit = calibrate_matching(bench, gallery, matching, FALSE_MATCH_RATE, sample=_SAMPLE, recall=False)
        rate_shown = fit.imitations.basis != "too_little_data"
    weights = in_gallery_from = None
    if len(artists := _artists(gallery, StyleEncoder.of(bundle, encoder.networks), revision)) >= FEWEST_ARTISTS:
        weights, in_gallery_from = fit_weights(artists, Recipe.of(bundle), seed=0, galleries=_GALLERIES)
    calibration = Calibration(
        works=gallery.count(),
        matching=matching,
        rate_shown=rate_shown,
        weights=weights,
        in_gallery_from=in_gallery_from,
    )
    calibration.save(gallery, encoder.fingerprint)
    return calibration


def _artists(gallery: Gallery, encoder: StyleEncoder, revision: int) -> list[Styles]:
    """Return the styles of the artists who have the most works, less exact repeats, which would find themselves."""
    counts = Counter(work.artist for work in gallery.sample(_WORKS_FOR_ARTISTS, 0))
    styles = (
        list(dict.fromkeys(gallery.styles(name, revision).values())) for name, _ in counts.most_common(_MOST_ARTISTS)
    )
    return [encoder.read(b"".join(theirs[:_MOST_WORKS])) for theirs in styles if len(theirs) >= FEWEST_WORKS]
