"""One run of training: its folder, its device, and the loop that every stage shares."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np
import torch
from torch import Tensor, nn

from artunmasked.bundle import short_hash
from artunmasked.devices import Device, DeviceError
from artunmasked_export.training.detection.errors import TrainingError

Batch = TypeVar("Batch")
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]

CHECKPOINT_SECONDS = 20
_WARM_UP = 0.05
_WEIGHT_DECAY = 0.05


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long and how fast a stage trains."""

    steps: int
    batch: int
    learning_rate: float

    def rate_at(self, step: int) -> float:
        """Return the learning rate: a short ramp, and half a cosine."""
        done = (step + 0.5) / self.steps
        return self.learning_rate * min(1, done / _WARM_UP) * (1 + math.cos(math.pi * done)) / 2


@dataclass(frozen=True, kw_only=True)
class Run:
    """Where and how to train. `inputs` names all else that the result depends on, so that no other run resumes it."""

    folder: Path
    seed: int
    device: Device
    progress: Progress
    inputs: str = ""

    def __post_init__(self) -> None:
        if self.device == "cuda" and not torch.cuda.is_available():
            raise DeviceError("the device cuda cannot be used: it needs an NVIDIA GPU and a build of PyTorch for CUDA")

    def tensor(self, values: Any) -> Tensor:
        """Return an array as a tensor on the device."""
        return torch.tensor(np.asarray(values), device=self.device)

    def file(self, name: str, suffix: str) -> Path:
        """Return where this run keeps a piece of its progress."""
        folder = self.folder / "progress"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{name}-{short_hash([self.inputs, self.seed])}{suffix}"

    def optimise(
        self,
        stage: str,
        schedule: Schedule,
        models: Sequence[nn.Module],
        draw: Callable[[np.random.Generator], Batch],
        loss: Callable[[int, Batch], Tensor],
    ) -> None:
        """Train models side by side on the same batches. `loss` takes a model's index.

        A batch depends on the seed and its step alone, so a resumed stage ends as an unbroken one does.
        """
        if not schedule.steps:
            return
        optimisers = [
            torch.optim.AdamW(model.to(self.device).train().parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
            for model in models
        ]
        parts: list[Any] = [*models, *optimisers]
        checkpoint = self.file(f"{stage}-{short_hash(schedule)}", ".pt")
        first = _restore(checkpoint, parts)

        def learn(step: int, batch: Batch, index: int) -> None:
            optimiser = optimisers[index]
            optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
            optimiser.zero_grad()
            loss(index, batch).backward()
            if not nn.utils.clip_grad_norm_(models[index].parameters(), 1.0).isfinite():
                raise TrainingError(f"the {stage} stage diverged at step {step}: try another seed")
            optimiser.step()

        with self.progress(f"Training: {stage}", schedule.steps) as advance, side_by_side(len(models) + 1) as pool:
            advance(first)
            saved = time.monotonic()
            coming = pool.submit(draw, np.random.default_rng([self.seed, first]))
            for step in range(first, schedule.steps):
                batch, coming = coming.result(), pool.submit(draw, np.random.default_rng([self.seed, step + 1]))
                list(pool.map(partial(learn, step, batch), range(len(models))))
                if step + 1 == schedule.steps or time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    with whole(checkpoint) as file:
                        torch.save((step + 1, [part.state_dict() for part in parts]), file)
                    saved = time.monotonic()
                advance(1)
        for model in models:
            model.eval()


def _restore(checkpoint: Path, parts: Sequence[Any]) -> int:
    """Return how many steps are done."""
    if not checkpoint.exists():
        return 0
    try:
        done, states = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    except Exception as error:  # the loaders' failures share no base class
        raise TrainingError(f"cannot resume from {checkpoint}: delete it, and that stage starts again") from error
    return int(done)


@contextmanager
def side_by_side(jobs: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """Share torch's threads among jobs. Small networks keep the cores busier that way than one at a time."""
    threads = torch.get_num_threads()
    jobs = jobs or threads
    pool = ThreadPoolExecutor(min(jobs, threads))
    torch.set_num_threads(max(1, threads // jobs))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


@contextmanager
def whole(file: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `file` once it is complete."""
    unfinished = file.with_name(f".{uuid4().hex}.partial")
    try:
        yield unfinished
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)
