"""What can be checked of docker/ without an engine. No image is built or started here."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from artunmasked.cli.app import app

DOCKER = Path(__file__).parents[2] / "docker"
STAGES = dict(re.findall(r"^FROM \S+ AS (\w+)$(.*?)(?=^FROM|\Z)", (DOCKER / "Dockerfile").read_text(), re.M | re.S))


def run(program, *arguments, **environment):
    folders = [Path(sys.prefix, "bin"), Path(sys.prefix, "tools/bin"), os.environ["PATH"]]
    if not (path := shutil.which(program, path=os.pathsep.join(map(str, folders)))):
        assert not os.environ.get("CI"), f"{program} is missing"
        pytest.skip(f"needs {program}")
    return subprocess.run([path, *arguments], cwd=DOCKER, env=environment, capture_output=True, text=True)


def services(*files, **environment):
    options = [f"--file={file}" for file in files]
    done = run("docker-compose", *options, "config", "--format=json", GRAFANA_PASSWORD="test", **environment)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def parsed(command):
    name, *arguments = command
    return typer.main.get_command(app).commands[name].make_context(name, arguments).params


def test_hadolint_finds_nothing():
    done = run("hadolint", "Dockerfile")
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize(("target", "device"), [("cpu", "cpu"), ("gpu", "cuda")])
def test_an_image_serves_on_its_device_as_a_plain_user_with_a_health_check(target, device):
    stage = STAGES[target]
    assert re.findall(r"^USER (.*)", stage, re.M) == ["1000:1000"]
    assert re.search(r"^HEALTHCHECK .*healthcheck\.py", stage, re.M)
    assert parsed(json.loads(re.search(r"^CMD (.*)", stage, re.M)[1]))["device"] == device


def test_compose_listens_on_loopback_only_and_has_no_default_password():
    found = services("compose.yaml")
    assert "--web.listen-address=127.0.0.1:9090" in found["prometheus"]["command"]
    assert found["grafana"]["environment"]["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
    assert all(Path(it["source"]).exists() for each in found.values() for it in each["volumes"] if it["type"] == "bind")
    assert "choose a password" in run("docker-compose", "config").stderr


@pytest.mark.parametrize("networks", ["", "/data/networks"])
def test_the_gpu_overlay_asks_for_a_gpu(networks):
    server = services("compose.yaml", "compose.gpu.yaml", NETWORKS=networks)["server"]
    assert server["build"]["target"] == "gpu"
    assert server["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    options = parsed(server["command"])
    assert (options["device"], str(options["networks"] or "")) == ("cuda", networks)
