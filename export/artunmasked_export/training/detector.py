"""Train the detector's head, and calibrate it on sources that it has not seen."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from torch import Tensor
from torch.nn import functional

from artunmasked.arrays import Floats
from artunmasked_export.networks.spai import DetectorHead
from artunmasked_export.presets import Preset
from artunmasked_export.training.samples import TILES, Sample

_FOLDS = 3
_EPOCHS = 6
_BATCH = 32
_LEARNING_RATE = 2e-3
_PROBE_C = 3.0


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """Each sample's logits from models that never saw its source."""

    spai: Floats
    embedding: Floats
    fused: Floats  # calibrated for even odds


def train_detector(
    preset: Preset, samples: Sequence[Sample], seed: int, spread: Collection[str] = ()
) -> tuple[DetectorHead, HeldOut]:
    """Return the head trained on all samples, and the held-out scores that its fusion was fitted on.

    A detector is far surer on the sources that it trained on than on any other, and uploads are always from
    others. So the weights of the fusion, and with them the probabilities, come from folds split by source.
    The sources in `spread` are split by image instead. That is for the only one of its kind, such as the one set
    of photographs: without it a fold learns that the whole kind is generated, which the final head never does.
    """
    labels, weights = np.array([sample.generated for sample in samples]), balance(samples)
    scores = np.zeros((len(samples), 2), np.float32)
    folds = StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=seed)
    groups = [str(index) if s.source in spread else f"{s.generated}/{s.source}" for index, s in enumerate(samples)]
    for seen, unseen in folds.split(scores, labels, groups):
        known, others = ([samples[index] for index in part] for part in (seen, unseen))
        scores[unseen, 0] = spai_logits(fit_spai(preset, known, seed), others)
        scores[unseen, 1] = fit_probe(known).decision_function(_embeddings(others))
    fusion = LogisticRegression().fit(scores, labels, sample_weight=weights)

    head, probe = fit_spai(preset, samples, seed), fit_probe(samples)
    spai_share, probe_share = fusion.coef_[0]
    with torch.no_grad():
        head.aggregator.fusion.weight[0] = torch.tensor([spai_share, *(probe_share * probe.coef_[0])])
        head.aggregator.fusion.bias[0] = float(fusion.intercept_[0] + probe_share * probe.intercept_[0])
    return head, HeldOut(spai=scores[:, 0], embedding=scores[:, 1], fused=fusion.decision_function(scores))


def balance(samples: Sequence[Sample]) -> Floats:
    """Weigh the classes equally, and each source by the root of its size so that none speaks for its class."""
    sizes = Counter((sample.generated, sample.source) for sample in samples)
    weights = np.array([sizes[sample.generated, sample.source] ** -0.5 for sample in samples], np.float32)
    generated = np.array([sample.generated for sample in samples])
    for members in (generated, ~generated):
        weights[members] *= len(samples) / 2 / weights[members].sum()
    return weights


def fit_probe(samples: Sequence[Sample]) -> LogisticRegression:
    """Fit a linear classifier on the embedding."""
    labels = [sample.generated for sample in samples]
    return LogisticRegression(C=_PROBE_C, max_iter=500).fit(
        _embeddings(samples), labels, sample_weight=balance(samples)
    )


def fit_spai(preset: Preset, samples: Sequence[Sample], seed: int) -> DetectorHead:
    """Train the projectors, the context vector, the attention and the classifier."""
    torch.manual_seed(seed)
    head = DetectorHead(preset.detector, preset.embedder.width)
    labels, weights = torch.tensor([float(sample.generated) for sample in samples]), torch.tensor(balance(samples))
    batches = [batch for _ in range(_EPOCHS) for batch in torch.randperm(len(samples)).split(_BATCH)]
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=len(batches), pct_start=0.1)
    for batch in batches:
        # Half of the images show one tile only, as most uploads will.
        tiles = [samples[index].tokens for index in batch]
        tiles = [own[torch.randperm(len(own))[: int(torch.randint(1, TILES + 1, ()))]] for own in tiles]
        loss = functional.binary_cross_entropy_with_logits(
            _logits(head, tiles), 0.05 + 0.9 * labels[batch], weight=weights[batch]
        )
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return head.eval()


@torch.no_grad()
def spai_logits(head: DetectorHead, samples: Sequence[Sample]) -> Floats:
    """Return SPAI's own logit for each sample, from all of its tiles."""
    batches = (samples[start : start + _BATCH] for start in range(0, len(samples), _BATCH))
    return torch.cat([_logits(head, [sample.tokens for sample in batch]) for batch in batches]).numpy()


def _logits(head: DetectorHead, tiles: list[Tensor]) -> Tensor:
    counts = [len(own) for own in tiles]
    features = head.features([block.float() for block in torch.cat(tiles).unbind(1)])
    padded = torch.nn.utils.rnn.pad_sequence(list(features.split(counts)), batch_first=True)
    mask = (torch.arange(padded.shape[1]) < torch.tensor(counts)[:, None]).float()
    logits: Tensor = head.aggregator.attention(padded, mask)
    return logits[:, 0]


def _embeddings(samples: Sequence[Sample]) -> Floats:
    return torch.stack([sample.embedding for sample in samples]).numpy()
