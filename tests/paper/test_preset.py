import json
from importlib.util import find_spec

import msgspec
import numpy as np
import onnx
import pytest
import torch

from artunmasked import Screener, load_encoder
from artunmasked.attribution.written import VOCABULARY
from artunmasked.calibration.stored import Calibration
from artunmasked.evidence.semantic import Observer
from artunmasked.gallery import Gallery, NewWork, index_works
from artunmasked.gallery.copying import copy
from artunmasked.policy_file import PolicyError, policy_in_force, read_policy, write_policy
from artunmasked.runtime.engines import FULL_PRECISION, load_networks
from artunmasked.runtime.gpu_engines import Gate, graph_of
from artunmasked.runtime.parity import PROBES, Probes
from artunmasked_client import Client
from artunmasked_export.checkpoints.clip import load_clip
from artunmasked_export.checkpoints.dinov3 import load_dinov3
from artunmasked_export.checkpoints.hub import Release
from artunmasked_export.checkpoints.spai import load_spai
from artunmasked_export.runtimes.program import Program
from artunmasked_export.vocabulary import SHIPPED, read_vocabulary

replace = msgspec.structs.replace


@pytest.fixture(scope="module")
def screener(paper, gallery):
    with Screener(gallery, paper) as opened:
        yield opened


def found(result):
    return [(match.work, match.relation) for match in result.matches]


def test_the_graphs_equal_the_networks(home, paper):
    graphs, probes = load_networks(paper, FULL_PRECISION), Probes.from_bytes(paper.read(PROBES))
    pixels = {name: probes.inputs(name)["pixels"][:3] for name in ("embedder", "tile_encoder", "clip")}
    spai, clip = load_spai(home / "spai.pth"), load_clip(Release(str(home / "clip")))
    embedding, patches = load_dinov3(Release(str(home / "dino"))).embedder(torch.tensor(pixels["embedder"]))
    features = spai.tile_encoder(torch.tensor(pixels["tile_encoder"]))
    tile_set = {"features": features[:, None].repeat(1, 5, 1), "mask": torch.ones(3, 5), "embedding": embedding}
    expected = {"embedding": embedding, "patches": patches, "features": features, "logit": spai.aggregator(**tile_set)}
    expected["clip_embedding"] = clip.images(torch.tensor(pixels["clip"]))
    outputs = graphs["aggregator"]({name: tensor.numpy() for name, tensor in tile_set.items()})
    for name, batch in pixels.items():
        outputs |= graphs[name]({"pixels": batch})
    for name, tensor in expected.items():
        np.testing.assert_allclose(outputs[name], tensor, atol=1e-4, err_msg=name)
    assert not probes.compare({"clip_embedding": probes.arrays["clip_embedding"][::-1]}, graphs["aggregator"], 5).passed

    captions = list(read_vocabulary(SHIPPED).values())[40]
    mean = clip.embed_texts(captions).mean(dim=0)
    np.testing.assert_allclose(np.load(paper.folder / VOCABULARY)["embeddings"][40], mean / mean.norm(), atol=1e-5)


@pytest.mark.parametrize("name", ["embedder", "tile_encoder", "clip", "aggregator"])
def test_the_torch_runtime_runs_the_graphs(paper, name):
    program = Program(onnx.load_from_string(graph_of(paper, name, "fp32")).graph, "cpu")

    def network(batch):
        outputs = program({key: torch.tensor(array) for key, array in batch.items()})
        return {key: tensor.numpy() for key, tensor in outputs.items()}

    assert Gate(paper).parity(name, network).cosine > 0.9999


def test_the_vocabulary_is_the_style_lexicon_of_comparisons(home, paper):
    observer = Observer(paper, load_networks(paper, FULL_PRECISION))
    sights = [observer.read((home / name).read_bytes()) for name in ("uploads/resized.jpg", "works/artist-2/0.png")]
    ours, theirs = observer.words(*sights).lexicon
    assert set() < set(ours) & set(theirs) <= set(map(str, read_vocabulary(SHIPPED)))


def test_screening_under_the_gallerys_own_thresholds(home, paper, screener):
    start, fitted = paper.manifest.policy.matching, screener.policy.matching
    assert all(getattr(fitted, name) != getattr(start, name) for name in ("dino_from", "clip_from", "min_promise"))
    results = {path.stem: screener.screen(path) for path in (home / "uploads").iterdir()}
    assert {name: found(result) for name, result in results.items()} == {
        "same": [("artist-1/0.png", "copy")],
        "resized": [("artist-2/0.png", "copy")],
        "repainted": [("artist-4/0.png", "imitation")],
        "new": [],
    }
    cosines = results["resized"].matches[0].cosines
    assert min(cosines.dino, cosines.clip) > 0.99
    assert cosines.combined == pytest.approx((cosines.dino + cosines.clip) / 2, abs=1e-4)
    assert results["new"].ai.tiles == 4
    assert paper.manifest.policy.detection.ai_from == 1


@pytest.mark.parametrize("gate", ["dino_from", "clip_from"])
def test_each_gate_stops_an_imitation_and_no_copy(home, paper, gallery, gate, tmp_path):
    start = paper.manifest.policy
    write_policy(tmp_path / "policy.json", paper, replace(start, matching=replace(start.matching, **{gate: 1})), {})
    with Screener(gallery, paper, policy=tmp_path / "policy.json") as strict:
        assert strict.policy.matching == replace(policy_in_force(None, paper, gallery).matching, **{gate: 1})
        assert found(strict.screen(home / "uploads/repainted.png")) == []
        assert found(strict.screen(home / "uploads/resized.jpg")) == [("artist-2/0.png", "copy")]


def test_attribution_gives_written_tags(home, screener):
    attribution = screener.attribute(sorted((home / "portfolio").iterdir()))
    assert (attribution.artists[0].artist, attribution.calibrated, attribution.in_gallery) == ("artist-3", True, True)
    names = {name for tag in attribution.artists[0].tags for name in tag.name.split(" + ")}
    assert set() < names <= set(map(str, read_vocabulary(SHIPPED)))


def test_indexing_calibrates_at_first_and_when_the_gallery_has_doubled(home, paper, run):
    def calibrates(*files):
        outcome = run("index", "small", *(home / "works" / file for file in files), "--bundle", paper.folder)
        assert outcome.status == 0
        return "Calibrated on" in outcome.err

    files = [["artist-0/0.png"], ["artist-0/1.png", "artist-0/2.png"], ["artist-1/3.png"]]
    assert [calibrates(*each) for each in files] == [True, True, False]
    assert "Calibrated on 4 works" in run("gallery", "calibrate", "small", "--bundle", paper.folder).err
    answer = run("attribute", home / "portfolio", "--gallery", "small", "--bundle", paper.folder)
    assert "is not judged" in answer.out


def test_calibrate_starts_from_the_gallerys_thresholds(paper, gallery, run):
    arguments = "--gallery", gallery, "--bundle", paper.folder, "--false-match-rate", "1%", "--sample", 2
    assert run("calibrate", *arguments, "--out", "policy.json").status == 0
    assert read_policy("policy.json", paper) == policy_in_force(None, paper, gallery)  # two works change nothing


def test_a_gallery_with_no_calibration_is_refused(home, paper, tmp_path):
    with Gallery.open(tmp_path, create=True) as gallery:
        list(index_works(gallery, load_encoder(paper), [NewWork("one", "ann", home / "uploads/new.png")]))
    with pytest.raises(PolicyError, match="gallery calibrate"):
        Screener(tmp_path, paper)


def test_a_copy_of_a_gallery_is_calibrated_too(paper, gallery, tmp_path):
    with Gallery.open(gallery) as original:
        copy(original, tmp_path)
        calibration = Calibration.of(original, paper.manifest.fingerprint)
    assert policy_in_force(None, paper, tmp_path).matching == calibration.matching


def test_a_portfolio_is_screened_with_its_shortlist(home, paper, gallery, run):
    outcome = run("screen", home / "portfolio", "--portfolio", "--json", "--gallery", gallery, "--bundle", paper.folder)
    assert "artist-3" in outcome.err
    assert [json.loads(line)["matches"] for line in outcome.out.splitlines()] == [[]] * 6


@pytest.mark.skipif(find_spec("pytriton") is None, reason="needs the `server` extra")
def test_triton_answers_as_the_screener_does(home, paper, gallery, screener):
    from artunmasked.serving.server import Server

    uploads, portfolio = (sorted((home / name).iterdir()) for name in ("uploads", "portfolio"))
    with Server(paper, gallery) as server, Client(server.address) as client:
        assert list(client.screen_many(uploads)) == list(screener.screen_many(uploads))
        assert client.attribute(portfolio) == screener.attribute(portfolio)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--preset", "paper"], "needs --spai"),
        (["--clip", "ViT-L-14"], "--clip goes with --preset paper"),
        (["--preset", "paper", "--spai", "absent.pth"], "cannot read absent.pth"),
        (["--preset", "paper", "--spai", "absent.pth", "--vocabulary", "absent.toml"], "cannot read the vocabulary"),
    ],
)
def test_export_says_what_is_missing_and_leaves_nothing(run, tmp_path, arguments, message):
    outcome = run("export", "bundle", *arguments)
    assert (outcome.status, message in outcome.err, list(tmp_path.iterdir())) == (2, True, [])
