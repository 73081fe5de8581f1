"""TagMatch, and the reductions at the heart of matching. Arrays in, arrays out."""

from artunmasked_sparse_ops.arrays import NONE
from artunmasked_sparse_ops.patch_cosine import CosineSummary, aligned_cosines, best_match_cosines, soft_mutual_matches
from artunmasked_sparse_ops.rule import PAPER_RULE, Rule
from artunmasked_sparse_ops.signatures import MIN_WORKS, ArtistMatrix, Signature, assemble, count_signature
from artunmasked_sparse_ops.tagmatch import Ranking, explain_artists, score_artists, top_artists
from artunmasked_sparse_ops.tags import INDEX_TAGS, QUERY_TAGS, Z_THRESHOLD, atomic_tags, tags_of

__all__ = [
    "INDEX_TAGS",
    "MIN_WORKS",
    "NONE",
    "PAPER_RULE",
    "QUERY_TAGS",
    "Z_THRESHOLD",
    "ArtistMatrix",
    "CosineSummary",
    "Ranking",
    "Rule",
    "Signature",
    "aligned_cosines",
    "assemble",
    "atomic_tags",
    "best_match_cosines",
    "count_signature",
    "explain_artists",
    "score_artists",
    "soft_mutual_matches",
    "tags_of",
    "top_artists",
]
