"""The time that uploads spend in each of a server's models, from Triton's own counters."""

from collections import defaultdict
from collections.abc import Iterator

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from artunmasked.bench.report import Row
from artunmasked_client.protocol import MODEL

Counters = dict[str, dict[str, float]]  # by model, then by name

_COMPUTING = [f"compute_{part}_duration_us" for part in ("input", "infer", "output")]


def read_counters(url: str) -> Counters:
    counters: Counters = defaultdict(lambda: defaultdict(float))
    text = urllib3.request("GET", url, timeout=30).data.decode()
    for family in text_string_to_metric_families(text):
        if family.name.startswith("nv_inference_"):
            for sample in family.samples:
                counters[sample.labels["model"]][family.name.removeprefix("nv_inference_")] += sample.value
    return counters


def stages(before: Counters, after: Counters) -> Iterator[Row]:
    """Yield a row for each model that worked between two readings."""
    uploads = after[MODEL]["request_success"] - before[MODEL]["request_success"]
    for model in sorted(after.keys() - {MODEL}):
        rise = defaultdict(float, {name: value - before[model][name] for name, value in after[model].items()})
        if uploads and (calls := rise["request_success"]):
            yield {
                "stage": model,
                "images_an_upload": rise["count"] / uploads,
                "batch": rise["count"] / rise["exec_count"],
                "queue_ms": rise["queue_duration_us"] / calls / 1000,
                "compute_ms": sum(rise[name] for name in _COMPUTING) / calls / 1000,
            }
