"""The reductions at the heart of matching. Arrays in, arrays out."""

from artunmasked_sparse_ops.patch_cosine import CosineSummary, aligned_cosines, soft_mutual_matches

__all__ = ["CosineSummary", "aligned_cosines", "soft_mutual_matches"]
