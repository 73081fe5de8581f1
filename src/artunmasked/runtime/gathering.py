"""Gather many threads' rows into batches, which a GPU needs to be busy."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from artunmasked.arrays import Tensors
from artunmasked.runtime.network import Network
from artunmasked.serving.batches import join, rows_in, split

GPU_BATCH = 32


def gathered(run_batch: Network, most: int = GPU_BATCH) -> Network:
    """Make a network of one that takes up to `most` rows, and is called from a single thread.

    Nothing waits for company: a batch is whatever arrived while the one before it ran.
    """
    waiting: deque[tuple[Tensors, Future[Tensors]]] = deque()
    worker = ThreadPoolExecutor(1, thread_name_prefix="gpu")

    def run_waiting() -> None:
        parts, answers, room = [], [], most
        while waiting and rows_in(waiting[0][0]) <= room:
            part, answer = waiting.popleft()
            parts.append(part)
            answers.append(answer)
            room -= rows_in(part)
        if not parts:
            return
        try:
            outputs = split(run_batch(join(parts)), [rows_in(part) for part in parts])
        except Exception as error:
            for answer in answers:
                answer.set_exception(error)
        else:
            for answer, output in zip(answers, outputs, strict=True):
                answer.set_result(output)

    def run(batch: Tensors) -> Tensors:
        answers: list[Future[Tensors]] = []
        for part in split(batch, [most] * -(-rows_in(batch) // most)):
            answers.append(Future())
            waiting.append((part, answers[-1]))
            worker.submit(run_waiting)
        return join([answer.result() for answer in answers])

    return run
