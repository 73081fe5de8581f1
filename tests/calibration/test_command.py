import json
from pathlib import Path

import pytest
from PIL import Image

from artunmasked.policy_file import read_policy
from cli.conftest import run  # noqa: F401 - a fixture

# ruff: noqa: F811


def test_each_half_writes_a_policy_and_keeps_the_other(run, bundle, gallery_path, paintings, uploads):
    Image.effect_noise((64, 64), 50).save("small.png")
    Path("broken.jpg").write_text("not an image")
    human = ("--human", paintings, paintings, "small.png", "broken.jpg", "--false-accusation-rate", "50%")
    ended = run("calibrate", *human, "--out", "policy.json", "--bundle", bundle.folder)
    assert ended.status == 1
    assert "counted of 6:" in ended.out  # each file once
    assert "Left out 1 more" in ended.out
    assert "broken.jpg" in ended.out
    detection = read_policy("policy.json", bundle).detection
    assert detection != bundle.manifest.policy.detection

    options = ("--gallery", gallery_path, "--policy", "policy.json", "--bundle", bundle.folder)
    unrelated = ("--unrelated", uploads / "new-abstract.jpg", uploads / "landscape-1-resized.jpg", "--sample", 2)
    ended = run("calibrate", *options, *unrelated, "--flags-a-day", 5, "--uploads-a-day", 5000, "--out", "policy.json")
    assert ended.status == 0
    assert "5 false matches in 5,000 uploads a day" in ended.out
    assert "landscape-1-resized.jpg: copy of landscape-studio/1.jpg" in ended.out
    assert "too little data" in ended.err
    assert (
        json.loads(Path("policy.json").read_text())["notes"]["matching"]["recall"]["recompress"]["after"]["count"] == 2
    )
    policy = read_policy("policy.json", bundle)
    assert (policy.detection, policy.matching) == (detection, bundle.manifest.policy.matching)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give --gallery with"),
        ("--gallery g", "matching needs"),
        ("--gallery g --false-match-rate nan", "between 0 and 1"),
        ("--gallery g --false-match-rate 5", "between 0 and 1"),
        ("--gallery g --flags-a-day 5", "go together"),
        ("--gallery g --flags-a-day 5 --uploads-a-day 5", "below --uploads-a-day"),
        ("--gallery g --false-match-rate 1% --traffic a.jpg", "goes with --flags-a-day"),
        ("--gallery g --false-match-rate 1% --out a.jpg", "is not a .json file"),
        ("--gallery g --false-match-rate 1% --out absent/p.json", "cannot write"),
        ("--human a.jpg", "detection needs"),
        ("--human a.jpg --false-accusation-rate 0.1%", "at least 3,688"),
    ],
)
def test_a_mistake_stops_it_before_any_model_is_loaded(run, arguments, message):
    Path("a.jpg").write_text("mine")
    ended = run("calibrate", "--out", "policy.json", *arguments.split())
    assert (ended.status, ended.out) == (2, "")
    assert message in " ".join(ended.err.replace("│", " ").split())
    assert not Path("policy.json").exists()
