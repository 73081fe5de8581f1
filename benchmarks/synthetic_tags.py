"""SYNTHETIC tags with the skew of a real gallery: popular concepts, schools, subjects and a few prolific artists."""

import numpy as np

from artunmasked_sparse_ops import INDEX_TAGS, QUERY_TAGS, atomic_tags

ASPECTS = np.arange(256) // 16
SCHOOLS, SUBJECTS, SET_SIZE = 50, 200, 10


class Studio:
    """Scores a work's concepts as the sum of their popularity, its school, its artist, its subject and noise."""

    def __init__(self, artists: int) -> None:
        self._random = np.random.default_rng(0)
        schools = self._normal(SCHOOLS)[(SCHOOLS * self._random.random(artists) ** 2).astype(int)]
        self._styles = 0.6 * self._normal(1) + 0.45 * schools + 0.45 * self._normal(artists)
        self._subjects = 0.5 * self._normal(SUBJECTS)

    def gallery(self, works: int) -> list[np.ndarray]:
        """Return each artist's tags. The numbers of their works are log-normal."""
        fame = self._random.lognormal(size=len(self._styles))
        sizes = 1 + self._random.multinomial(works - len(fame), fame / fame.sum())
        return [self._paint(artist, size, INDEX_TAGS) for artist, size in enumerate(sizes)]

    def sets(self, count: int) -> list[np.ndarray]:
        """Return the tags of new works, each set by one artist."""
        return [self._paint(artist, SET_SIZE, QUERY_TAGS) for artist in self._random.choice(len(self._styles), count)]

    def _paint(self, artist: int, works: int, top: int) -> np.ndarray:
        subjects = self._subjects[self._random.integers(SUBJECTS, size=works)]
        return atomic_tags(self._styles[artist] + subjects + 0.6 * self._normal(works), ASPECTS, top=top)

    def _normal(self, rows: int) -> np.ndarray:
        return self._random.standard_normal((rows, len(ASPECTS)), np.float32)
