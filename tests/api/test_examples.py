"""The integration page's examples, as they stand in docs/examples."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from api.calls import WRITE

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


@pytest.fixture
def example(live, remote, new_work):
    def run(needed, program, name):
        if shutil.which(needed) is None:
            pytest.skip(f"needs {needed}")
        environment = os.environ | {"API": live.http_url, "TOKEN": WRITE, "no_proxy": "127.0.0.1"}
        command = [program, EXAMPLES / name, new_work, new_work]
        return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout

    return run


def test_curl(example):
    enrolment, result, comparison, work, removal = map(json.loads, example("curl", "bash", "curl.sh").splitlines())
    assert (enrolment["status"], enrolment["work"]["metadata"]) == ("added", {"title": "Dawn"})
    assert (result["verdict"], comparison["band"]) == ("copy", "probable_derivation")
    assert (work["disabled"], removal["removed"]) == (True, 1)


def test_node(example):
    assert example("node", "node", "node.mjs").splitlines() == ["added with 0 conflicts", "copy of zoë/18", "removed 1"]
