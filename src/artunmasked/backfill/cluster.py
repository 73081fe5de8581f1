"""Run a backfill's parts on Ray Data."""

import json
import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from unittest.mock import patch

from artunmasked.backfill.parts import Job, Worker
from artunmasked_client import ArtUnmaskedError


class ClusterError(ArtUnmaskedError):
    """Ray cannot run the job, or a worker had to stop it."""

    code = "cluster"


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Join the cluster at an address, or start one on this machine's loopback that calls nobody."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address is None:
        # Read on import, on Linux too. Otherwise Ray listens on the network, and finds its address by dialling 8.8.8.8.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray
    from ray._private.node import Node

    quietly = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address is None:
            # Even with the dashboard and usage reports off, that server asks three clouds' metadata addresses where it
            # is, and no option stops it. Ray Data does not need it.
            with patch.object(Node, "start_api_server"):
                ray.init("local", include_dashboard=False, **quietly)
        else:
            ray.init(address, **quietly)
    except (ConnectionError, ValueError) as error:
        raise ClusterError(f"cannot reach Ray at {address or 'this machine'}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()


def run(
    job: Job, parts: Mapping[int, bool], *, workers: int | None = None, computes: bool = True, gpu: bool = False
) -> Iterator[Counter[str]]:
    """Yield each part's verdicts as it is finished. `parts` says of each whether it is a retry of its failed rows.

    A worker that `computes` uses all the cores it sees, so by default each machine has one. Others only feed a server.
    """
    import ray
    import ray.data

    machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cores = [each["CPU"] for each in machines if each.get("CPU") and (each.get("GPU") or not gpu)]
    if not cores:
        raise ClusterError(f"no machine of the Ray cluster has a {'GPU' if gpu else 'CPU'} to offer")
    most = int(sum(each.get("GPU", 0) for each in machines)) if gpu else len(cores)
    workers = min(workers or most, len(parts))
    each_machine = -(-max(workers, most) // len(cores))
    share = min(cores) // each_machine if computes else 0

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    tasks = [{"number": number, "retry": retry} for number, retry in parts.items()]
    done = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map(
        Worker,
        fn_constructor_args=(job,),
        compute=ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=1),
        num_cpus=share,
        num_gpus=int(gpu),
    )
    try:
        for batch in done.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for row in batch.to_pylist():
                if row["failure"]:
                    raise ClusterError(row["failure"])
                yield Counter(json.loads(row["verdicts"]))
    except ray.exceptions.RayError as error:
        raise ClusterError(f"Ray could not finish the job, which the same command carries on: {error}") from error
