import subprocess
import sys

import numpy as np
import pytest

from artunmasked.bundle import BundleError
from artunmasked.runtime import tuning
from artunmasked.runtime.engines import ENGINES, FULL_PRECISION, REDUCED, can_run, load_network
from artunmasked.runtime.parity import PROBES, Parity, Probes
from artunmasked.runtime.tuning import Trial, best, choose_engines

GOOD, BAD = Parity(cosine=0.999, logit_shift=0.01), Parity(cosine=0.98, logit_shift=0.01)


@pytest.fixture(scope="module")
def probes(bundle):
    return Probes.from_bytes(bundle.read(PROBES))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["embedder", "tile_encoder"])
def test_an_engine_is_refused_or_gives_each_image_its_own_answer(bundle, probes, name, engine):
    if not can_run(bundle, name, engine):
        with pytest.raises(BundleError, match=f"cannot run as {engine}"):
            load_network(bundle, name, engine)
        return
    network, pixels = load_network(bundle, name, engine), probes.inputs(name)["pixels"]
    together, alone = network({"pixels": pixels[:3]}), network({"pixels": pixels[2:3]})
    for output, values in together.items():
        np.testing.assert_allclose(values[2:], alone[output], atol=1e-4)
        if engine not in REDUCED:
            np.testing.assert_allclose(values, probes.arrays[output][:3], atol=2e-3)


@pytest.mark.parametrize(
    ("output", "spoil"),
    [
        ("embedding", lambda values: np.roll(values, 1, axis=0)),
        ("embedding", lambda values: values * np.nan),
        ("patches", lambda values: np.roll(values, 1, axis=1)),
        ("features", lambda values: -values),
        ("features", lambda values: values * np.nan),
    ],
)
def test_the_gate_passes_fp32_and_fails_a_wrong_output(bundle, probes, output, spoil):
    aggregator = load_network(bundle, "aggregator", FULL_PRECISION)
    assert probes.compare({}, aggregator, 3).passed
    assert not probes.compare({output: spoil(probes.arrays[output])}, aggregator, 3).passed


def test_the_fastest_engine_that_passes_wins_if_it_is_worth_the_precision():
    fp32 = Trial(FULL_PRECISION, 10, GOOD)
    assert (
        best("embedder", [fp32, Trial("openvino-bf16", 24, GOOD), Trial("onnxruntime-int8", 35, BAD)])
        == "openvino-bf16"
    )
    assert best("embedder", [fp32, Trial("onnxruntime-int8", 10.5, GOOD)]) == FULL_PRECISION
    with pytest.raises(BundleError, match=r"refused: onnxruntime-int8 has cosine 0\.9800"):
        best("embedder", [Trial("onnxruntime-int8", 35, BAD)])


def test_the_choice_is_measured_once_for_each_kind_of_machine(bundle, tmp_path, monkeypatch):
    measured = []
    monkeypatch.setenv("ARTUNMASKED_CACHE", str(tmp_path))
    monkeypatch.setattr(tuning, "trials", lambda _, name, __: measured.append(name) or [Trial(FULL_PRECISION, 1, GOOD)])
    assert choose_engines(bundle) == choose_engines(bundle)
    assert measured == ["embedder", "tile_encoder"]
    monkeypatch.setattr(tuning, "_machine", lambda: ["another CPU"])
    choose_engines(bundle)
    assert len(measured) == 4
    for record in (tmp_path / "engines").iterdir():
        record.write_bytes(record.read_bytes()[:20])
    choose_engines(bundle)
    assert len(measured) == 6


def test_int8_is_chosen_where_it_is_fastest_but_not_for_the_aggregator(bundle, tmp_path, monkeypatch):
    def int8_is_fastest(_, __, engines):
        return [Trial(engine, 9 if "int8" in engine else 1, GOOD) for engine in engines]

    monkeypatch.setenv("ARTUNMASKED_CACHE", str(tmp_path))
    monkeypatch.setattr(tuning, "trials", int8_is_fastest)
    expected = {"embedder": "onnxruntime-int8", "tile_encoder": "onnxruntime-int8", "aggregator": FULL_PRECISION}
    assert choose_engines(bundle) == choose_engines(bundle, "onnxruntime-int8") == expected


def test_an_unknown_engine_is_named(bundle):
    with pytest.raises(BundleError, match="no engine 'cuda'"):
        choose_engines(bundle, "cuda")


def test_the_runtimes_load_without_telemetry():
    script = """
import os, sys
from artunmasked.runtime import on_onnxruntime, on_openvino
print([name for name in sys.modules if name.startswith("openvino_telemetry")], os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[] 1"
