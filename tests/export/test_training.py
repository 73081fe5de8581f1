import contextlib
import dataclasses
import io
import shutil

import msgspec
import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import expit
from torch import nn

from artunmasked.bundle import BundleError
from artunmasked.cli.app import main
from artunmasked.demo.painter import paint
from artunmasked_client import Upload
from artunmasked_export.detector_file import read_header
from artunmasked_export.networks.frequency import FrequencySplit
from artunmasked_export.networks.spai import SpectralBackbone
from artunmasked_export.networks.vit import ViTShape
from artunmasked_export.presets import COMPACT
from artunmasked_export.pretrained import load_backbone, load_detector
from artunmasked_export.training.detection import run as running
from artunmasked_export.training.detection.chain import repost
from artunmasked_export.training.detection.errors import TrainingError
from artunmasked_export.training.detection.folds import assign_folds, balance, labels
from artunmasked_export.training.detection.held_out import calibrate
from artunmasked_export.training.detection.mfm import FrequencyModelling, masked_distance
from artunmasked_export.training.detection.run import Run, Schedule
from artunmasked_export.training.detection.samples import Example, Sample
from artunmasked_export.training.detection.train import DETECTOR, REPORT, Recipe, train

# The published networks, cut down so that a whole run takes seconds.
SMALL = dataclasses.replace(
    COMPACT,
    embedder=dataclasses.replace(COMPACT.embedder, image=28, depth=3),
    detector=dataclasses.replace(
        COMPACT.detector, backbone=ViTShape(image=64, patch=16, width=192, depth=1, heads=3), projection=16, context=16
    ),
)
RECIPE = Recipe(from_scratch=True, mfm_epochs=1, spai_epochs=10, tune_backbone=False, false_accusation_rate=0.3)


def a_run(folder, advance=lambda doing: None, seed=0):
    def progress(doing, total):
        return contextlib.nullcontext(lambda steps: advance(doing))

    return Run(folder=folder, seed=seed, device="cpu", progress=progress)


def refuse(example, cause):
    raise AssertionError(cause)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Three sources of each class. The generated images carry a trace: fine stripes."""
    root, canvas = tmp_path_factory.mktemp("images"), paint(1)
    for index in range(30):
        pixels = canvas[7 * index :, 12 * index :][:240, :240].astype(int)
        pixels += index % 2 * 30 * (np.arange(240) // 3 % 2)[:, None]
        path = root / ("human", "generated")[index % 2] / "abc"[index % 3] / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)
    return root


@pytest.fixture(scope="module")
def examples(images):
    return [
        Example(upload=Upload(path), generated=path.parts[-3] == "generated", source=path.parent.name)
        for path in sorted(images.glob("*/*/*"))
    ]


@pytest.fixture(scope="module")
def trained(examples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return folder, train(SMALL, examples, RECIPE, a_run(folder), refuse)


def test_training_learns_a_trace_and_writes_a_detector_that_loads(trained):
    folder, report = trained
    assert min(np.mean(report.auc[name]) for name in ("spai", "fusion")) > 0.85
    preset = SMALL.with_detector(folder / DETECTOR)
    assert preset.policy.detection == report.policy
    pretrained, published = load_detector(preset, load_backbone(SMALL)).tile_encoder.backbone, load_backbone(SMALL)
    assert not torch.equal(pretrained.vit.patches.weight, published.vit.patches.weight)


def test_an_interrupted_run_resumes_and_ends_as_an_unbroken_one(trained, examples, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "CHECKPOINT_SECONDS", 0)
    steps = []

    def interrupt(doing):
        steps.append(doing)
        if steps.count("Training: spai") == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(SMALL, examples, RECIPE, a_run(tmp_path, interrupt), refuse)
    again = []
    train(SMALL, examples, RECIPE, a_run(tmp_path, again.append), refuse)
    assert [again.count(f"Training: {stage}") - 1 for stage in ("mfm", "spai")] == [0, 19 - 3]
    assert (tmp_path / DETECTOR).read_bytes() == (trained[0] / DETECTOR).read_bytes()


def test_fine_tuning_starts_from_the_given_detector_and_can_tune_its_backbone(trained, examples, tmp_path):
    start = SMALL.with_detector(trained[0] / DETECTOR)
    recipe = dataclasses.replace(RECIPE, from_scratch=False, mfm_epochs=0, spai_epochs=1, tune_backbone=True)
    train(start, examples, recipe, a_run(tmp_path), refuse)
    before, after = (
        load_detector(preset, load_backbone(SMALL)).tile_encoder
        for preset in (start, SMALL.with_detector(tmp_path / DETECTOR))
    )
    assert 0 < (before.spectral.context[0].weight - after.spectral.context[0].weight).abs().max() < 1e-3
    assert 0 < (before.backbone.vit.patches.weight - after.backbone.vit.patches.weight).abs().max() < 1e-3


def test_an_image_with_both_labels_is_refused(examples, tmp_path):
    both = [dataclasses.replace(examples[0], generated=not examples[0].generated), *examples]
    with pytest.raises(TrainingError, match="both human and generated"):
        train(SMALL, both, RECIPE, a_run(tmp_path), refuse)


def test_a_file_that_is_no_detector_for_this_preset_is_refused(trained):
    with pytest.raises(BundleError, match="is not a detector"):
        COMPACT.with_detector(trained[0] / REPORT)
    with pytest.raises(BundleError, match="another embedder"):
        load_detector(COMPACT.with_detector(trained[0] / DETECTOR), SpectralBackbone(COMPACT.detector))


def exit_status(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    return stopped.value.code


def test_the_command_fine_tunes_the_shipped_detector_and_names_what_it_left_out(images, tmp_path, capsys):
    extra, out = tmp_path / "extra", tmp_path / "out"
    extra.mkdir()
    (extra / "notes.jpg").write_text("no image")
    shutil.copy(images / "human/a/0.png", extra / "again.png")
    Image.new("RGB", (300, 100)).save(extra / "thin.png")
    command = ["train", "--human", images / "human", extra, "--generated", images / "generated", "--out", out]
    command += ["--spai-epochs", 0.5]
    assert exit_status(*command) == 2
    assert "needs at least 368 different human images" in capsys.readouterr().err

    assert exit_status(*command, "--false-accusation-rate", "30%") == 1
    printed = capsys.readouterr()
    assert all(text in printed.err for text in ("notes.jpg", "again.png: it repeats", "thin.png: a side is under"))
    assert "generated/b: 5 images" in printed.out
    header = read_header(out / DETECTOR)
    assert not header.own_backbone
    assert msgspec.to_builtins(header.policy) == msgspec.json.decode((out / REPORT).read_bytes())["policy"]


def test_the_command_leaves_a_folder_in_use_alone(images, capsys):
    assert exit_status("train", "--human", images / "human", "--generated", images / "generated", "--out", images) == 2
    assert "is in use" in capsys.readouterr().err
    assert sorted(path.name for path in images.iterdir()) == ["generated", "human"]


def test_mfm_is_scored_on_the_lost_band_alone():
    images = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    slow = torch.cos(2 * torch.pi * 3 / 64 * torch.arange(64))
    keep_low = torch.tensor([True, True])
    assert masked_distance(images + slow, images, keep_low, FrequencySplit(64, 16).radius) < 1e-5
    assert masked_distance(images + slow, images, ~keep_low, 16) > 0.01


def test_mfm_learns_to_restore_it(tmp_path):
    torch.manual_seed(0)
    model = FrequencyModelling(load_backbone(SMALL))
    batch = torch.tensor(np.stack([paint(1)[200:264, 300:364]] * 2)), torch.tensor([True, False])
    before = model(*batch).item()
    schedule = Schedule(steps=30, batch=2, learning_rate=1e-3)
    a_run(tmp_path).optimise("mfm", schedule, [model], lambda rng: batch, lambda _, batch: model(*batch))
    assert model(*batch).item() < 0.8 * before


def made_up(count, sources=8):
    return [Sample(generated=bool(index % 2), source=str(index % sources), file=None) for index in range(count)]


def test_folds_hold_out_whole_sources_of_both_classes_or_images_if_there_are_too_few():
    for sources, parts in ((8, 8), (2, 6)):
        samples = made_up(80, sources)
        folds = assign_folds(samples)
        assert len({(sample.source, fold) for sample, fold in zip(samples, folds, strict=True)}) == parts
        assert len(set(zip(labels(samples), folds, strict=True))) == 6


def test_the_classes_weigh_the_same_whatever_their_sizes():
    samples = [sample for index, sample in enumerate(made_up(80)) if sample.generated or index < 10]
    among = np.arange(len(samples)) > 3
    weights = balance(samples, among)
    assert weights[labels(samples)].sum() == pytest.approx(0.5)
    assert weights[among].sum() == pytest.approx(1)


def test_the_fusion_is_calibrated_and_its_thresholds_hold_on_fresh_images():
    samples, fusion, rng = made_up(6000), nn.Linear(2, 1), np.random.default_rng(0)
    # One reading tells the class, and one misleads. The true log-odds are twice the first.
    readings = rng.normal(np.where(labels(samples), 1, -1)[:, None] * [1, -1]).astype(np.float32)
    report = calibrate(fusion, np.stack([readings] * 2, axis=1), samples, assign_folds(samples), 0.01)
    np.testing.assert_allclose(fusion.weight.detach()[0], [2, 0], atol=0.15)
    fresh = expit(fusion(torch.tensor(rng.normal([-1, 1], size=(50_000, 2))).float()).detach().numpy())
    assert 0.003 < np.mean(fresh >= report.policy.ai_from) <= 0.01
    assert 0.1 < np.mean(fresh >= report.policy.human_below) < 0.2


def test_a_repost_hides_the_shape_and_format_and_never_makes_an_image_too_small():
    square = paint(0, 300, 300)
    files = [Image.open(io.BytesIO(repost(square, np.random.default_rng(seed), least_side=224))) for seed in range(40)]
    assert {file.format for file in files} == {"JPEG", "PNG", "WEBP"}
    assert {np.sign(file.width - file.height) for file in files} >= {-1, 1}
    assert min(min(file.size) for file in files) == 224
