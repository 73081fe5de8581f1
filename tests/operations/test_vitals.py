"""Ways to hang that a real worker cannot be made to show on cue, in processes that stand in for one."""

import subprocess
import sys
import time

import psutil
import pytest

from artunmasked.serving.events import Began
from artunmasked.serving.vitals import Vitals
from operations.calls import until

LOOKS = 1000  # over three minutes' worth


@pytest.fixture
def worker(request):
    with subprocess.Popen(
        [sys.executable, "-S", "-c", f"print(flush=True)\n{request.param}"], stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        yield psutil.Process(child.pid)
        child.kill()


def fault_in(worker, *, batch_age=None, waits=False, networks_work=False):
    vitals = Vitals(worker, "it", longest=300, waits=waits)
    batch = None if batch_age is None else Began(worker.pid, "model", 1, "call", time.monotonic() - batch_age)
    fault = next(filter(None, (vitals.look(batch, networks_work=networks_work) for _ in range(LOOKS))), None)
    return fault and fault.text


@pytest.mark.parametrize("worker", ["import time; time.sleep(600)"], indirect=True)
def test_a_sleeping_worker_has_hung_only_if_it_has_a_batch_and_no_network_to_wait_for(worker):
    until(lambda: worker.status() == psutil.STATUS_SLEEPING)
    assert fault_in(worker) is None
    assert "does nothing" in fault_in(worker, batch_age=0, networks_work=True)
    assert fault_in(worker, batch_age=0, waits=True, networks_work=True) is None
    assert "does nothing" in fault_in(worker, batch_age=0, waits=True)


@pytest.mark.parametrize("worker", ["while True: pass"], indirect=True)
def test_a_spinning_worker_has_hung_once_its_time_is_up(worker):
    assert fault_in(worker, batch_age=100) is None
    assert "over 300 s" in fault_in(worker, batch_age=301)
