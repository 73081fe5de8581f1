import json
import math
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from artunmasked import Screener
from artunmasked.policy import DetectionPolicy, MatchingPolicy
from artunmasked.policy_file import PolicyError, read_policy, write_policy

STAGES = {"detection": DetectionPolicy, "matching": MatchingPolicy}
THRESHOLDS = [(stage, name) for stage, kind in STAGES.items() for name in kind.__struct_fields__]


def with_detection(bundle, **thresholds):
    return replace(bundle.manifest.policy, detection=replace(bundle.manifest.policy.detection, **thresholds))


@pytest.fixture
def typed(bundle, tmp_path):
    """Write a file for this bundle, as a person might."""

    def write(policy, **others):
        fitted_on = {"version": bundle.manifest.version, "fingerprint": bundle.manifest.fingerprint}
        path = tmp_path / "policy.json"
        path.write_text(json.dumps({"format_version": 1, "bundle": fitted_on, "policy": policy} | others, indent=2))
        return path

    return write


def test_what_is_written_is_read_back(bundle, tmp_path):
    path = tmp_path / "policy.json"
    notes = {"gallery": Path("café\udcff"), "works": np.int64(3)}
    write_policy(path, bundle, with_detection(bundle, ai_from=np.float32(0.875)), notes)
    assert read_policy(path, bundle) == with_detection(bundle, ai_from=0.875)
    assert json.loads(path.read_bytes())["notes"] == {"gallery": "café\udcff", "works": 3}


def test_a_failed_write_leaves_things_as_they_were(bundle, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "earlier").write_text("earlier")
    with pytest.raises(PolicyError, match="ai_from"):
        write_policy(tmp_path / "earlier", bundle, with_detection(bundle, ai_from=math.nan), {})
    with pytest.raises(PolicyError, match="cannot write"):
        write_policy(tmp_path / "folder", bundle, bundle.manifest.policy, {})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["earlier", "folder"]
    assert (tmp_path / "earlier").read_text() == "earlier"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_thresholds_left_out_are_the_bundles(bundle, typed, encoding):
    path = typed({"detection": {"ai_from": 1}})
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert read_policy(path, bundle) == with_detection(bundle, ai_from=1.0)


@pytest.mark.parametrize(("stage", "name"), THRESHOLDS)
def test_every_threshold_refuses_what_is_not_a_number_in_range(bundle, typed, stage, name):
    for value in (math.nan, math.inf, -math.inf, None, "0.5"):
        with pytest.raises(PolicyError, match=rf"policy\.{stage}\.{name}"):
            read_policy(typed({stage: {name: value}}), bundle)


@pytest.mark.parametrize(
    ("policy", "others", "message"),
    [
        ({"detection": {"ai_from": 85}}, {}, r"<= 1.*ai_from"),
        ({"detection": {"ai_from": 0}}, {}, r"`human_below` .* above `ai_from`"),
        ({"detection": {"more_tiles_from": 1}}, {}, r"`more_tiles_from` .* above `more_tiles_below`"),
        ({"detection": {"ai_form": 0.9}}, {}, "unknown field `ai_form`"),
        ({"ai_from": 0.9}, {}, "unknown field `ai_from`"),
        ({}, {"detection": {}}, "unknown field `detection`"),
        ([], {}, r"\$\.policy"),
        ({"new": 1}, {"format_version": 2}, "upgrade"),
    ],
)
def test_a_mistake_is_named(bundle, typed, policy, others, message):
    with pytest.raises(PolicyError, match=rf"policy\.json: .*{message}"):
        read_policy(typed(policy, **others), bundle)


@pytest.mark.parametrize("key", ["version", "fingerprint"])
def test_a_file_for_another_bundle_is_refused(bundle, typed, key):
    path = typed({"matching": {"of_another_release": 1}})
    path.write_text(path.read_text().replace(getattr(bundle.manifest, key), "another"))
    with pytest.raises(PolicyError, match="`artunmasked calibrate` again"):
        read_policy(path, bundle)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "cannot read"),
        (b"", "not valid JSON"),
        (b"\xff\xd8\xff\xe0", "not valid JSON"),
        (b'{\n"policy": 0,9}', "line 2"),
        (b'{"ai_from": 1, "ai_from": 0}', "`ai_from` is given more than once"),
        (b"{}", "format_version"),
        pytest.param(b" " * 2**21, "larger than", id="huge"),
    ],
)
def test_a_file_that_is_no_policy_is_refused(bundle, tmp_path, data, message):
    if data is not None:
        (tmp_path / "file").write_bytes(data)
    with pytest.raises(PolicyError, match=message):
        read_policy(tmp_path / "file", bundle)


def test_a_screener_follows_the_file_and_says_so(bundle, typed, paintings):
    def screen(policy):
        with Screener(bundle=bundle, policy=policy) as screener:
            return screener.screen(min(paintings.glob("*/*")))

    shipped, accusing = screen(None), screen(typed({"detection": {"human_below": 0, "ai_from": 0}}))
    assert accusing.verdict == "ai_generated" != shipped.verdict
    assert accusing.versions.policy != shipped.versions.policy
    assert screen(typed({}, notes="nothing changed")) == shipped
