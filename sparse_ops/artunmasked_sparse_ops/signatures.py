"""What recurs in an artist's works, and the sparse matrix of all artists."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from artunmasked_sparse_ops.arrays import NONE, Floats, Integers, blocks
from artunmasked_sparse_ops.tags import LONGEST, MAX_CONCEPTS, PLACE_VALUES

MIN_WORKS = 3  # from the paper, section 5.2


class Signature(NamedTuple):
    """The compositions that recur in one set of images. It depends on no other set."""

    codes: Integers  # ascending
    frequencies: Floats  # the share of the images that has each


class ArtistMatrix(NamedTuple):
    """Every artist's signature, in compressed sparse columns: one column for each composition."""

    vocabulary: Integers  # [compositions] codes, ascending
    rarity: Integers  # [compositions] how many artists have each
    starts: Integers  # [compositions + 1] where each column starts among the entries
    artists: Integers  # [entries] ascending within a column
    frequencies: Floats  # [entries]
    artist_count: int

    def to(self, convert: Callable[[Any], Any]) -> "ArtistMatrix":
        """Move every array, as in `matrix.to(cupy.asarray)`."""
        return ArtistMatrix._make([*map(convert, self[:-1]), self.artist_count])


def count_signature(tags: Integers, *, min_works: int = MIN_WORKS, longest: int = LONGEST) -> Signature:
    """Find the tags, pairs and triples that `min_works` of the images have. `tags` is as `atomic_tags` returns it."""
    if (
        tags.ndim != 2
        or tags.dtype.kind not in "iu"
        or (tags.size and not NONE <= tags.min() <= tags.max() < MAX_CONCEPTS)
    ):
        raise ValueError(f"tags must be integers from {NONE} to {MAX_CONCEPTS - 1}, shaped [images, tags]")
    if min_works < 1 or not 1 <= longest <= LONGEST:
        raise ValueError(f"expected min_works >= 1 and longest from 1 to {LONGEST}: {min_works}, {longest}")
    common = np.flatnonzero(np.bincount(tags[tags != NONE].astype(np.intp)) >= min_works)
    row_of = np.full(int(tags.max(initial=0)) + 2, len(common))  # the other tags and NONE share a spare row
    row_of[common] = np.arange(len(common))
    present = np.zeros((len(common) + 1, len(tags)), bool)
    present[row_of[tags], np.arange(len(tags))[:, None]] = True
    present = present[:-1]  # [common tags, images]

    # What recurs is made of parts that recur, so each length grows out of the one before.
    members, counts = [np.arange(len(common))], present.sum(axis=1)
    all_codes, all_counts = [PLACE_VALUES[0, common]], [counts]
    for place in range(1, longest):
        parents, added, counts = _grow(present, members, min_works)
        members = [*(member[parents] for member in members), added]
        all_codes.append(all_codes[-1][parents] + PLACE_VALUES[place, common][added])
        all_counts.append(counts)
    codes, counts = np.concatenate(all_codes), np.concatenate(all_counts)
    order = np.argsort(codes, kind="stable")
    order = order[counts[order] >= min_works]  # a tag written twice in a row only seemed common
    return Signature(codes[order], (counts[order] / max(1, len(tags))).astype(np.float32))


def _grow(present: NDArray[np.bool_], members: list[Integers], min_works: int) -> tuple[Integers, Integers, Integers]:
    """Add a lower tag to each composition. For those that still recur, return the parent, the tag and the count."""
    found = [(np.empty(0, np.intp),) * 3]
    by_image = np.ascontiguousarray(present.T)
    for block in blocks(len(members[0]), max(present.shape)):
        holders = present[members[0][block]]  # [compositions, images]
        for member in members[1:]:
            holders &= present[member[block]]
        lowest, images = members[-1][block], holders.any(axis=0)
        width = lowest.max()
        counts = holders[:, images].astype(np.float32) @ by_image[images, :width].astype(np.float32)
        cells = np.flatnonzero((counts >= min_works) & (np.arange(width) < lowest[:, None]))
        parents, added = np.divmod(cells, max(1, width))
        found.append((parents + block.start, added, counts.ravel()[cells].astype(np.intp)))
    parents, added, counts = map(np.concatenate, zip(*found, strict=True))
    return parents, added, counts


def assemble(signatures: Sequence[Signature]) -> ArtistMatrix:
    """Join the artists' signatures, counting nothing again. An artist's number is their place in the sequence."""
    from scipy import sparse  # screening imports this package too, and needs no SciPy

    codes = np.concatenate([np.empty(0, np.int64), *(each.codes for each in signatures)])
    frequencies = np.concatenate([np.empty(0, np.float32), *(each.frequencies for each in signatures)])
    if (span := int(codes.max(initial=0)) + 1) <= 4 * len(codes):
        vocabulary = np.arange(span)  # a column for every possible code saves sorting the entries
    else:
        vocabulary, codes = np.unique(codes, return_inverse=True)
    rows = np.cumsum([0, *(len(each.codes) for each in signatures)])
    columns = sparse.csr_matrix((frequencies, codes, rows), (len(signatures), len(vocabulary))).tocsc()
    rarity = np.diff(columns.indptr).astype(np.int32)
    used = rarity > 0
    starts = np.concatenate([[0], rarity[used].cumsum(dtype=np.int64)])
    artists = columns.indices.astype(np.int32, copy=False)
    return ArtistMatrix(vocabulary[used], rarity[used], starts, artists, columns.data, len(signatures))
