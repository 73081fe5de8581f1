"""Compare a set with every artist, by the nearest mean and by TagMatch, and weigh the two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from artunmasked.attribution.profiles import Profile
from artunmasked.attribution.recipe import Weights
from artunmasked.devices import Device, to_device, to_host
from artunmasked.matching.projections import unit
from artunmasked_sparse_ops import NONE, Ranking, Rule, assemble, explain_artists, top_artists
from artunmasked_sparse_ops.arrays import Doubles, Integers

SHORTLIST = 10
# What all of a gallery's artists share, such as a medium, tells none of them apart, so their mean is taken out. The
# space's own origin counts as this many more artists: otherwise two artists would always be opposites.
_PRIOR_ARTISTS = 10
# A painter's unit vectors typically have this variance. It counts as two more works, so that one image has a scatter.
_USUAL_SCATTER, _PRIOR_WORKS = 0.85, 2
_DRIFT = 0.15  # of the scatter: however many the works, two periods or subjects of one artist stay this far apart
_LEAST_GAP = 0.05


@dataclass(frozen=True)
class Comparison:
    """One set against each artist."""

    images: int
    works: Integers
    cosines: Doubles
    gaps: Doubles  # the log of the means' squared distance, over what it would be for one artist
    closeness: Doubles  # by TagMatch: 1 at best, and 0 at worst or for an artist who is on neither shortlist

    def log_odds(self, weights: Weights) -> Doubles:
        """Return each artist's odds against nobody's, if half of all sets are by someone in the gallery."""
        size = np.sqrt(self.images / (self.images + weights.half_size) * self.works / (self.works + weights.half_size))
        evidence = weights.cosine * self.cosines + weights.gap * self.gaps + weights.tags * self.closeness
        ratios = evidence + weights.size * size + weights.offset
        return np.asarray(ratios - np.log(len(ratios)))


def probabilities(log_odds: Doubles) -> Doubles:
    """Return the probability that the set is by each artist. What they leave is that of nobody."""
    return np.asarray(np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0)))


class Ranker:
    """One or more artists' profiles, joined. An artist's number is their place among them."""

    def __init__(self, artists: Sequence[Profile], rule: Rule, device: Device = "cpu") -> None:
        self._rule = rule
        self._works = np.array([artist.images for artist in artists])
        self._means = np.stack([artist.mean for artist in artists])
        self._squares = np.square(self._means).sum(axis=1)
        self._centre = self._means.sum(axis=0) / (len(artists) + _PRIOR_ARTISTS)
        self._directions = unit(self._means - self._centre)
        self._tags = assemble([artist.tags for artist in artists]).to(lambda array: to_device(array, device))
        self._attributes = assemble([artist.attributes for artist in artists]).to(
            lambda array: to_device(array, device)
        )

    def compare(self, images: Profile) -> Comparison:
        """Give every artist a cosine, and those whom either method favours their TagMatch score."""
        cosines = self._directions @ unit(images.mean - self._centre)
        by_tags = to_host(top_artists(self._tags, [images.tags], self._rule, top=SHORTLIST).artists)[0]
        favoured = np.union1d(by_tags[by_tags != NONE], np.argsort(-cosines, kind="stable")[: 2 * SHORTLIST])
        scores = self.shared_tags(images, favoured).scores[0]
        closeness = np.zeros(len(cosines))
        closeness[favoured] = np.maximum(0, 1 - scores / self._rule.worst(len(cosines)))
        return Comparison(images.images, self._works, cosines.astype(np.float64), self._gaps(images), closeness)

    def shared_tags(self, images: Profile, artists: Integers) -> Ranking:
        return _on_host(explain_artists(self._tags, [images.tags], self._rule, artists[None]))

    def shared_attributes(self, images: Profile, artists: Integers) -> Ranking:
        return _on_host(explain_artists(self._attributes, [images.attributes], Rule(), artists[None]))

    def _gaps(self, images: Profile) -> Doubles:
        count, square = images.images, images.mean @ images.mean
        # The vectors have unit length, so their variance is what their mean's square falls short of 1.
        spread = count * (1 - square) + self._works * (1 - self._squares) + _PRIOR_WORKS * _USUAL_SCATTER
        scatter = spread / (count - 1 + self._works - 1 + _PRIOR_WORKS)
        distances = square + self._squares - 2 * (self._means @ images.mean)
        gaps = distances / (scatter * (1 / count + 1 / self._works + _DRIFT))
        return np.asarray(np.log(np.maximum(gaps, _LEAST_GAP)), np.float64)


def _on_host(ranking: Ranking) -> Ranking:
    return Ranking._make(map(to_host, ranking))
