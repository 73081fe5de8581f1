"""A benchmark's stand, as small as it can be, on the session's gallery."""

from contextlib import ExitStack, contextmanager

from artunmasked.bench.effort import Effort
from artunmasked.bench.pictures import Pictures
from artunmasked.bench.stand import Stand

LEAST = Effort(
    works=2, uploads=3, repeats=1, few=1, batches=(1, 2), loads=(0.7,), seconds_a_load=1, gallery_sizes=(500,)
)


@contextmanager
def small_stand(bundle, samples, gallery, scratch):
    pictures = Pictures(sorted(samples.glob("paintings/*/*")), sorted(samples.glob("uploads/new-*")), "painted")
    with ExitStack() as stack:
        stand = Stand(bundle=bundle, effort=LEAST, pictures=pictures, scratch=scratch, stack=stack)
        stand.gallery = gallery
        yield stand
