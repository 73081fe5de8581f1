"""TagMatch as sections 5.2 and 5.3 of the paper give it, in sets and dictionaries.

The tests hold artunmasked_sparse_ops to its results, and tagmatch.py times the two.
"""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations

import numpy as np

from artunmasked_sparse_ops import NONE, Rule

Composition = tuple[int, ...]  # highest tag first
Signature = dict[Composition, float]


def atomic_tags(scores: Sequence[float], aspects: Sequence[int], threshold: float, top: int) -> list[int]:
    z = {}
    for aspect in set(aspects):
        group = {concept: score for concept, score in enumerate(scores) if aspects[concept] == aspect}
        mean, spread = statistics.fmean(group.values()), statistics.pstdev(group.values())
        z |= {concept: (score - mean) / spread for concept, score in group.items() if spread}
    return sorted((concept for concept in z if z[concept] >= threshold), key=lambda tag: (-z[tag], tag))[:top]


def as_sets(tags: np.ndarray) -> list[set[int]]:
    return [set(row) - {NONE} for row in tags.tolist()]


def signature(works: Sequence[set[int]], min_works: int = 3, longest: int = 3) -> Signature:
    common = {tag for tag, count in Counter(tag for work in works for tag in work).items() if count >= min_works}
    counts: Counter[Composition] = Counter()
    for work in works:
        tags = sorted(work & common, reverse=True)
        for length in range(1, longest + 1):
            counts.update(combinations(tags, length))
    return {composition: count / len(works) for composition, count in counts.items() if count >= min_works}


class Artists:
    def __init__(self, signatures: Iterable[Signature]) -> None:
        self.signatures = list(signatures)
        self.rarity: Counter[Composition] = Counter()
        for each in self.signatures:
            self.rarity.update(each.keys())

    def scaled(self, rarity: int, rule: Rule) -> float:
        count = len(self.signatures)
        if rule.rarity == "log":
            return math.log(rarity) / math.log(max(2, count))
        return rarity / count if rule.rarity == "share" else rarity

    def tag_scores(self, query: Signature, rule: Rule) -> Callable[[int], dict[Composition, float]]:
        """Return a function from an artist to the score of each composition that they share with the query."""
        weight = rule.weight
        rarity = {tag: self.scaled(self.rarity[tag], rule) for tag in query if tag in self.rarity}

        def shared_with(artist: int) -> dict[Composition, float]:
            theirs = self.signatures[artist]
            shared = query.keys() & theirs.keys()
            return {tag: weight * rarity[tag] + (1 - weight) * abs(query[tag] - theirs[tag]) for tag in shared}

        return shared_with

    def scores(self, query: Signature, rule: Rule) -> dict[int, float]:
        """Return the score of each artist who is not left out."""
        worst = rule.weight * (len(self.signatures) if rule.rarity == "count" else 1) + 1 - rule.weight
        scores = {}
        for artist, shared in enumerate(map(self.tag_scores(query, rule), range(len(self.signatures)))):
            if len(shared) >= rule.min_shared:
                best = sorted(shared.values())[: rule.k]
                scores[artist] = (sum(best) + worst * (rule.k - len(best))) / rule.k
        return scores

    def top(self, query: Signature, rule: Rule, top: int = 10) -> list[int]:
        scores = self.scores(query, rule)
        return sorted(scores, key=scores.__getitem__)[:top]
