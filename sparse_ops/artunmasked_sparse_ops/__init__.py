"""The reductions at the heart of matching. Arrays in, arrays out."""

from artunmasked_sparse_ops.patch_cosine import CosineSummary, aligned_cosines, mutual_best_matches

__all__ = ["CosineSummary", "aligned_cosines", "mutual_best_matches"]
