"""An encoder whose numbers are nothing like the shipped one's: all works are alike, and a copy's patches are not."""

import hashlib
import zlib

import cv2
import msgspec
import numpy as np
import pytest
from PIL import Image

from artunmasked.attribution.recipe import RECIPE
from artunmasked.attribution.space import SPACE
from artunmasked.bundle import Bundle
from artunmasked.calibration.bench import Bench
from artunmasked.calibration.errors import CalibrationError
from artunmasked.calibration.matching import calibrate_matching
from artunmasked.evaluation.edits import edited, jpeg
from artunmasked.gallery import Gallery, NewWork, index_works
from artunmasked.matching.encoder import WorkEncoder
from artunmasked.matching.matcher import Matcher
from artunmasked.matching.projections import PROJECTIONS
from artunmasked.runtime.network import EMBEDDER
from artunmasked_client import Upload

GRID, WIDTH = 6, 48


def embed(tensors):
    embeddings, patches = [], []
    for square in tensors["pixels"]:
        small = cv2.resize(square, (4 * GRID, 4 * GRID), interpolation=cv2.INTER_AREA) / 255
        cells = small.reshape(GRID, 4, GRID, 4, 3).swapaxes(1, 2).reshape(GRID**2, WIDTH)
        noise = np.random.default_rng(zlib.crc32(square.tobytes())).normal(0, 1.2 * cells.std(), cells.shape)
        embeddings.append(cv2.resize(small, (4, 4), interpolation=cv2.INTER_AREA).reshape(1, WIDTH))
        patches.append(cells + noise)
    return {"embedding": np.float32(embeddings), "patches": np.float32(patches)}


def picture(seed):
    rng = np.random.default_rng(seed)
    layers = [cv2.resize(rng.normal(0, spread, (side, side, 3)), (192, 192)) for side, spread in ((7, 50), (40, 25))]
    return Image.fromarray((128 + sum(layers)).clip(0, 255).astype(np.uint8))


@pytest.fixture
def bench(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("artunmasked.calibration.matching._WORKS_TO_EDIT", 5)
    zeros, same = np.zeros((GRID**2, WIDTH)), np.eye(WIDTH)
    np.savez(tmp_path / PROJECTIONS, vector_mean=zeros[0], vector_axes=same, patch_means=zeros, patch_axes=same)
    np.savez(tmp_path / SPACE, embedder="toy", mean=zeros[0], axes=same, centres=same, patch_axes=same)
    (tmp_path / RECIPE).write_bytes(bundle.read(RECIPE))
    sha256 = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in tmp_path.iterdir() if path.is_file()}
    toy = Bundle(tmp_path, msgspec.structs.replace(bundle.manifest, fingerprint="toy", sha256=sha256))
    return Bench(toy, {EMBEDDER: embed})


@pytest.fixture
def start(bundle):
    return msgspec.structs.replace(bundle.manifest.policy.matching, panels=0, candidates=3)


@pytest.fixture
def gallery(tmp_path):
    with Gallery.open(tmp_path / "gallery", fingerprint="toy", create=True) as gallery:
        yield gallery


def fill(gallery, bench, works):
    new = [NewWork(name, artist, jpeg(image)) for name, artist, image in works]
    list(index_works(gallery, WorkEncoder(bench.bundle, embed), new))


def test_the_thresholds_follow_the_encoders_scale(bench, gallery, start):
    works = [(f"w{seed}", f"artist {seed % 9}", picture(seed)) for seed in range(52)]
    again = picture(0).resize((180, 180)), picture(1).resize((180, 180))
    fill(gallery, bench, [*works, ("stolen", "thief", again[0]), ("second version", "artist 1", again[1])])
    policy, fit = calibrate_matching(bench, gallery, start, 1e-3)
    assert policy.chance_similarity > 0.9
    assert fit.negatives == "other_artists"
    assert {(pair.source, pair.work) for pair in fit.set_aside} == {("stolen", "w0"), ("w0", "stolen")}
    assert fit.recall["recompress"].after.value >= 0.9

    def relations(policy, files):
        matcher = Matcher(gallery, WorkEncoder(bench.bundle, embed), policy)
        return [match.relation for file in files for match in matcher.match(bench.read(Upload(file)))]

    copies = [edited(picture(seed), "recompress", seed) for seed in range(2, 10)]
    assert "copy" not in relations(start, copies)
    assert relations(policy, copies) == ["copy"] * 8
    assert relations(policy, [jpeg(picture(seed)) for seed in range(100, 115)]) == []


def test_a_small_gallery_by_one_artist_gets_an_answer_that_loosens_nothing(bench, gallery, start):
    fill(gallery, bench, [("w0", "ann", picture(0))])
    with pytest.raises(CalibrationError, match="too few works"):
        calibrate_matching(bench, gallery, start, 1e-3)
    fill(gallery, bench, [(f"w{seed}", "ann", picture(seed)) for seed in range(1, 10)])
    policy, fit = calibrate_matching(bench, gallery, start, 1e-3)
    assert (fit.negatives, fit.set_aside, fit.imitations.basis) == ("other_works", [], "too_little_data")
    assert policy.chance_similarity > 0.9
    assert all(getattr(policy, name) >= getattr(start, name) for name in start.__struct_fields__)
