"""Join requests into batches and take them apart again, so that none suffers for its batch-mates."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from artunmasked.arrays import Tensors

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")


def rows_in(batch: Tensors) -> int:
    """Return a batch's size."""
    return len(next(iter(batch.values())))


def join(batches: Sequence[Tensors]) -> Tensors:
    """Stack batches into one."""
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def split(batch: Tensors, sizes: Sequence[int]) -> list[Tensors]:
    """Cut a batch into consecutive ones of these sizes, or fewer rows where it runs out."""
    ends = np.cumsum(sizes)
    return [
        {name: array[end - size : end] for name, array in batch.items()} for size, end in zip(sizes, ends, strict=True)
    ]


def answer_each(
    answer: Callable[[Sequence[Asked]], list[Answer]], requests: Sequence[Asked]
) -> Sequence[Answer | Exception]:
    """Answer requests together. If that fails, answer them one by one, so that the error stays with its cause."""
    try:
        return answer(requests)
    except Exception as error:
        if len(requests) == 1:
            return [error]
    return [outcome for request in requests for outcome in answer_each(answer, [request])]
