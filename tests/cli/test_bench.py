import json
from pathlib import Path

from artunmasked.bench import floor, load
from artunmasked.bench.timing import BenchError


def test_a_section_that_cannot_run_is_named_and_the_rest_are_written(run, bundle, paintings, monkeypatch):
    def refuse(_):
        raise BenchError("no server")

    monkeypatch.setattr(load, "measure", refuse)
    monkeypatch.setattr(floor, "_SIDE", 128)
    options = ["--quick", "--no-yardsticks", "--section", "floor", "--section", "load", "--bundle", bundle.folder]
    ended = run("bench", paintings, "--out", "out", *options)
    assert ended.status == 1
    assert sorted(path.name for path in Path("out").iterdir()) == ["bench.json", "bench.txt", "floor.png"]
    report = json.loads(Path("out/bench.json").read_text())
    assert report["not_run"] == {"load": "no server"}
    assert "cores of" in report["setting"]["processor"]
    assert "openvino" in report["versions"]
    [table] = report["tables"]
    assert {row["model"].split()[1] for row in table["rows"]} == bundle.manifest.networks.keys() - {"aggregator"}
    assert all(row["GMAC"] > 0.01 for row in table["rows"])
    assert Path("out/bench.txt").read_text().startswith(ended.out)
    assert "holds other files" in run("bench", "--out", "out").err
