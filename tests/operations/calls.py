"""Ways to watch a server, and to keep it busy."""

import itertools
import threading
import time
from contextlib import contextmanager

from artunmasked_client import Client

READ = "a-token-for-reading-only"


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def count(server, name, **labels):
    """Sum the supervisor's samples that have these labels."""
    samples = [sample for family in server.monitor.metrics.registry.collect() for sample in family.samples]
    return sum(s.value for s in samples if s.name == f"artunmasked_{name}" and labels.items() <= s.labels.items())


@contextmanager
def load(address, files):
    """Keep a client's window full. Yield its results as they come, and check in the end that none was lost."""
    done, sent, results = threading.Event(), [], []

    def uploads():
        for file in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(files)):
            sent.append(str(file))
            yield file

    def send():
        with Client(address, window=4) as client:
            for result in client.screen_many(uploads()):
                results.append(result)

    (sender := threading.Thread(target=send)).start()
    try:
        until(lambda: results)
        yield results
    finally:
        done.set()
        sender.join()
    assert [(result.source, result.error) for result in results] == [(source, None) for source in sent]
