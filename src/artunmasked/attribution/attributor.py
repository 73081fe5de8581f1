"""The attribution stage: from the styles of a set of images to artists, with the reasons."""

from collections.abc import Mapping

import msgspec
import numpy as np

from artunmasked.attribution.profiles import Profile, set_profile
from artunmasked.attribution.ranking import SHORTLIST, probabilities
from artunmasked.attribution.recipe import Recipe
from artunmasked.attribution.roster import Artist, Roster, Snapshot
from artunmasked.attribution.styles import BOX_STEPS, StyleEncoder
from artunmasked.bundle import Bundle, short_hash
from artunmasked.calibration.stored import Calibration
from artunmasked.gallery import Gallery
from artunmasked.runtime.network import Networks
from artunmasked_client import Attribution, Example, RankedArtist, Tag, Versions
from artunmasked_client.portfolio import check_count
from artunmasked_sparse_ops import NONE, Ranking


class Attributor:
    """Attributes sets to one gallery's artists. `recipe` replaces the bundle's, but not its source of concepts.

    With `published`, it is the paper's.
    """

    def __init__(
        self,
        bundle: Bundle,
        networks: Networks,
        gallery: Gallery,
        recipe: Recipe | None = None,
        *,
        published: bool = False,
    ) -> None:
        self.encoder = StyleEncoder.of(bundle, networks)
        self._recipe = Recipe.of(bundle).as_published() if published else recipe or _recipe_for(bundle, gallery)
        self._published = published
        self._gallery = gallery
        self._bundle_version = bundle.manifest.version
        self._roster = Roster(gallery, self.encoder, self._recipe)

    def attribute(self, data: bytes) -> Attribution:
        """Rank the artists for a set's styles, whatever their order. An image that is in it twice counts once."""
        check_count(len(data) // self.encoder.record.itemsize)
        styles = self.encoder.read(b"".join(sorted({style.tobytes() for style in self.encoder.read(data)})))
        snapshot = self._roster.current()
        artists: list[RankedArtist] = []
        probability, threshold = 0.0, self._recipe.in_gallery_from
        if len(styles) and snapshot.artists:
            artists, probability = self._rank(set_profile(styles, self._recipe), snapshot)
        return Attribution(
            artists=artists,
            in_gallery=bool(artists) and threshold is not None and probability >= threshold,
            calibrated=threshold is not None,
            probability=probability,
            images=len(styles),
            versions=Versions(
                bundle=self._bundle_version, policy=short_hash(self._recipe), gallery=snapshot.state.revision
            ),
        )

    def _rank(self, images: Profile, snapshot: Snapshot) -> tuple[list[RankedArtist], float]:
        ranker = snapshot.ranker
        comparison = ranker.compare(images)
        log_odds = comparison.log_odds(self._recipe.weights)
        scores, best = probabilities(log_odds), np.argsort(-log_odds, kind="stable")[:SHORTLIST]
        if self._published and not len(best := best[comparison.closeness[best] > 0]):
            return [], 0.0  # the paper discards an artist who shares too few tags
        tags, attributes = ranker.shared_tags(images, best), ranker.shared_attributes(images, best)
        artists = [snapshot.artists[number] for number in best]
        # The places of each artist's shared concepts among all of theirs.
        shown = [
            np.searchsorted(artist.concepts, list(dict.fromkeys(shared[shared != NONE])))
            for artist, shared in zip(artists, tags.tags[0], strict=True)
        ]
        ids = self._gallery.ids(
            key for artist, places in zip(artists, shown, strict=True) for key in artist.example_keys[places]
        )
        ranked = [
            RankedArtist(
                artist=artist.name,
                score=float(f"{scores[number]:.4g}"),
                tags=self._tags(tags, row, "tags"),
                attributes=self._tags(attributes, row, "attributes"),
                examples=[self._example(artist, at, ids) for at in shown[row] if artist.example_keys[at] in ids],
                similarity=round(float(comparison.cosines[number]), 4),
                tag_score=round(float(tags.scores[0, row]), 4) if np.isfinite(tags.scores[0, row]) else None,
                works=artist.profile.images,
            )
            for row, (number, artist) in enumerate(zip(best, artists, strict=True))
        ]
        return ranked, round(float(scores.sum()), 4)

    def _tags(self, ranking: Ranking, row: int, field: str) -> list[Tag]:
        concepts = self.encoder.sources[field].concepts
        columns = (ranking.tags, ranking.rarity, ranking.set_frequencies, ranking.artist_frequencies)
        return [
            Tag(
                name=" + ".join(str(concepts[tag]) for tag in sorted(parts) if tag != NONE),
                rarity=rarity,
                set_frequency=round(ours, 4),
                artist_frequency=round(theirs, 4),
            )
            for parts, rarity, ours, theirs in zip(*(column[0, row].tolist() for column in columns), strict=True)
            if rarity
        ]

    def _example(self, artist: Artist, place: int, ids: Mapping[int, str]) -> Example:
        left, top, right, bottom = (round(step / BOX_STEPS, 4) for step in artist.example_boxes[place].tolist())
        concept = self.encoder.sources["tags"].concepts[artist.concepts[place]]
        return Example(concept=str(concept), work=ids[artist.example_keys[place]], box=(left, top, right, bottom))


def _recipe_for(bundle: Bundle, gallery: Gallery) -> Recipe:
    """Return the bundle's recipe, with the weights that were fitted on this gallery if it ships none."""
    recipe, manifest = Recipe.of(bundle), bundle.manifest
    fitted = Calibration.of(gallery, manifest.fingerprint) if manifest.calibrates_itself else None
    if fitted is None or fitted.weights is None:
        return recipe
    return msgspec.structs.replace(recipe, weights=fitted.weights, in_gallery_from=fitted.in_gallery_from)
