"""Small pictures and a small encoder. Run as a program, it is a writer that tests can kill or starve."""

import io
import sys

import numpy as np
from PIL import Image

from artunmasked.gallery import Description, Gallery, GalleryError, NewWork, index_works, rebuild


class ToyEncoder:
    """Describes a picture by its thumbnail. Each fingerprint gives other vectors."""

    def __init__(self, fingerprint="toy"):
        self.fingerprint = fingerprint
        self.described = 0

    def describe(self, overviews):
        self.described += len(overviews)
        return [self._describe(overview) for overview in overviews]

    def _describe(self, overview):
        thumbnail = np.asarray(Image.fromarray(overview).resize((8, 8)), np.float32).ravel()
        vector = np.roll(thumbnail - thumbnail.mean(), sum(self.fingerprint.encode()))
        sketch = self.fingerprint.encode() + overview.tobytes()[:7000]
        return Description(vector / np.linalg.norm(vector), sketch, style=thumbnail.tobytes())


def png(image):
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def picture(seed):
    blocks = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return Image.fromarray(blocks).resize((64, 48))


def work(seed, artist="ann", **changes):
    return NewWork(**{"id": f"w{seed:03}", "artist": artist, "image": png(picture(seed)), **changes})


def vector(seed, fingerprint="toy"):
    return ToyEncoder(fingerprint).describe([np.asarray(picture(seed))])[0].vector


def add(gallery, *works, replace=False):
    return list(index_works(gallery, ToyEncoder(), works, replace=replace))


def _hang(*_):
    print("hanging", flush=True)
    sys.stdin.read()


def _index(folder, first, last):
    with Gallery.open(folder, create=True) as gallery:
        for outcome in index_works(gallery, ToyEncoder(), map(work, range(int(first), int(last)))):
            print(outcome.status, outcome.id, flush=True)


def _index_on_cue(*arguments):
    print("ready", flush=True)
    sys.stdin.readline()
    _index(*arguments)


def _index_within(folder, limit):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))
    _index(folder, 0, 500)


def _hang_in_mid_write(folder):
    _index(folder, 0, 10)
    with Gallery.open(folder) as gallery, gallery.database.writing() as connection:
        connection.exec_driver_sql("PRAGMA cache_size = 1")  # so that half-made changes reach the file
        connection.exec_driver_sql("DELETE FROM works")
        _hang()


def _hang_in_mid_rebuild(folder):
    with Gallery.open(folder) as gallery:
        rebuild(gallery, ToyEncoder("new"), advance=_hang)


if __name__ == "__main__":
    try:
        globals()[f"_{sys.argv[1]}"](*sys.argv[2:])
    except GalleryError as error:
        sys.exit(f"refused: {error}")
