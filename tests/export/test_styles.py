"""Fitting the style space and the weights, on made-up embeddings."""

import numpy as np

from artunmasked.attribution.space import StyleSpace
from artunmasked_export.presets import COMPACT
from artunmasked_export.training.styles import fit_attribution, save_space


def test_the_space_keeps_what_tells_artists_apart(tmp_path):
    rng = np.random.default_rng(0)

    def works(count):
        """Most values belong to the artist. A few are louder, and new in each work, as its subject is."""
        manner = rng.normal(size=(2, 30)) + rng.normal(size=(count, 2, 30))
        return np.concatenate([manner, 8 * rng.normal(size=(count, 2, 2))], axis=-1).astype(np.float32)

    fitted, recipe = fit_attribution(COMPACT, {str(name): works(20) for name in range(60)}, seed=0, galleries=8)
    save_space(fitted, tmp_path / "fitted.npz")
    space = StyleSpace.from_bytes((tmp_path / "fitted.npz").read_bytes())

    def found(vectors):
        return np.mean((vectors[:, 0] @ vectors[:, 1:].mean(axis=1).T).argmax(axis=1) == np.arange(len(vectors)))

    unseen = np.stack([works(6) for _ in range(60)])
    assert found(unseen.reshape(60, 6, -1)) < 0.5
    assert found(np.array([list(map(space.vector, artist)) for artist in unseen])) > 0.85
    assert space.embedder == COMPACT.embedder_name
    assert recipe.weights != COMPACT.attribution.weights
    assert recipe.weights.cosine > 0 or recipe.weights.gap < 0
    assert 0.5 <= recipe.in_gallery_from < 1
