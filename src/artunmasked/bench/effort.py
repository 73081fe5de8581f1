"""How much a run measures."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Effort:
    works: int  # real ones in the gallery
    uploads: int  # in a stream
    repeats: int  # of a single call, whose median is taken
    few: int  # the smaller of two sets of files; the larger has ten times as many
    batches: tuple[int, ...]
    loads: tuple[float, ...]  # offered, as shares of the server's capacity
    seconds_a_load: float
    gallery_sizes: tuple[int, ...]


FULL = Effort(
    works=100,
    uploads=300,
    repeats=5,
    few=10,
    batches=(1, 8, 32),
    loads=(0.25, 0.5, 0.7, 0.9, 1.2),
    seconds_a_load=30,
    gallery_sizes=(100, 100_000, 1_000_000),
)
QUICK = Effort(
    works=10,
    uploads=20,
    repeats=1,
    few=1,
    batches=(1, 4),
    loads=(0.5, 1.2),
    seconds_a_load=4,
    gallery_sizes=(100, 10_000),
)
