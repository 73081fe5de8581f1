from contextlib import ExitStack

import pytest

from artunmasked.bench import interfaces, load
from stands import small_stand


@pytest.fixture
def stand(bundle, samples, gallery_path, server, tmp_path):
    with small_stand(bundle, samples, gallery_path, tmp_path) as made:
        made.server = server
        yield made


def test_the_load_test_accounts_for_each_stage(stand):
    loads, stages = load.measure(stand)
    [row] = loads.rows
    assert (row["refused"], row["failed"]) == (0, 0)
    by_stage = {each["stage"]: each for each in stages.rows}
    assert by_stage["intake"]["images_an_upload"] == by_stage["decide"]["images_an_upload"] == 1
    assert by_stage["embedder"]["compute_ms"] > 0


def test_the_async_client_screens_and_starts(stand):
    with ExitStack() as stack:
        interface = interfaces.async_client(stand, stack)
        for feature in ("start-up", "screen"):
            interface[feature](stand.copies)
        assert interface["attribute"](stand.copies).images == 1
