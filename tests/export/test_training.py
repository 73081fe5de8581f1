import dataclasses

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

from artunmasked.demo.painter import paint
from artunmasked_export.networks.vit import ViTShape
from artunmasked_export.presets import COMPACT
from artunmasked_export.training.detector import balance, spai_logits, train_detector
from artunmasked_export.training.samples import Sample, extract_samples
from artunmasked_export.training.thresholds import FALSE_ACCUSATIONS, fit_thresholds

BACKBONE = ViTShape(image=32, patch=16, width=8, depth=1, heads=1)
SMALL = dataclasses.replace(COMPACT, detector=dataclasses.replace(COMPACT.detector, backbone=BACKBONE))


def made_up(count, signal):
    """Samples from eight sources, whose tokens tell the class if `signal`, and whose embeddings tell the source."""
    generator = torch.Generator().manual_seed(0)
    samples = []
    for index in range(count):
        tokens = torch.randn(2, 1, 3, 4, 8, generator=generator)
        tokens[..., 0] += signal * (index % 2)
        embedding = torch.eye(384)[index % 8]
        samples.append(Sample(source=str(index % 8), generated=bool(index % 2), tokens=tokens, embedding=embedding))
    return samples


def test_training_learns_the_trace_and_is_not_fooled_by_the_source():
    samples = made_up(160, signal=3)
    labels = [sample.generated for sample in samples]
    head, held_out = train_detector(SMALL, samples, seed=0)
    assert roc_auc_score(labels, held_out.spai) > 0.95
    assert roc_auc_score(labels, held_out.embedding) < 0.7
    assert roc_auc_score(labels, spai_logits(head, samples)) > 0.95


def test_thresholds_accuse_the_stated_share_of_human_work():
    samples = made_up(4000, signal=0)
    generated = np.array([sample.generated for sample in samples])
    logits = np.random.default_rng(0).normal(np.where(generated, 1, -1)).astype(np.float32)
    policy = fit_thresholds(logits, samples)
    accused = 1 / (1 + np.exp(-logits[~generated])) >= policy.ai_from
    assert accused.mean() == pytest.approx(FALSE_ACCUSATIONS, abs=0.001)
    assert policy.human_below < policy.more_tiles_from < policy.ai_from < policy.more_tiles_below


def test_the_classes_weigh_the_same_whatever_their_sizes():
    samples = [sample for index, sample in enumerate(made_up(80, signal=0)) if sample.generated or index < 10]
    weights, generated = balance(samples), np.array([sample.generated for sample in samples])
    assert weights[generated].sum() == pytest.approx(weights[~generated].sum())


def test_extraction_is_seeded_and_resumes(tmp_path):
    for seed, name in enumerate(("human/museum", "generated/model")):
        (tmp_path / name).mkdir(parents=True)
        Image.fromarray(paint(seed, 320, 240)).save(tmp_path / name / "a.png")
    arguments = (COMPACT, tmp_path / "human", tmp_path / "generated", tmp_path / "cache")
    first = extract_samples(*arguments)
    lost, kept = sorted((tmp_path / "cache").iterdir())
    written = kept.stat().st_mtime_ns
    lost.unlink()
    again = extract_samples(*arguments)
    assert [(sample.source, sample.generated) for sample in again] == [("museum", False), ("model", True)]
    assert all(torch.equal(a.tokens, b.tokens) for a, b in zip(first, again, strict=True))
    assert kept.stat().st_mtime_ns == written
