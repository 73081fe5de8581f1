"""What can be checked of docker/ without an engine. No image is built or started here."""

import json
import re
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import typer.main
import yaml

from artunmasked.cli.app import app
from programs import find

DOCKER = Path(__file__).parents[2] / "docker"
STAGES = dict(re.findall(r"^FROM \S+ AS (\w+)$(.*?)(?=^FROM|\Z)", (DOCKER / "Dockerfile").read_text(), re.M | re.S))


def run(program, *arguments, **environment):
    return subprocess.run([find(program), *arguments], cwd=DOCKER, env=environment, capture_output=True, text=True)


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


def test_each_alert_fires_when_it_should_and_is_explained():
    for command in (
        ["check", "config", "prometheus/prometheus.yml"],
        ["test", "rules", "../tests/docker/alerts_test.yml"],
    ):
        done = run("promtool", *command)
        assert done.returncode == 0, done.stdout + done.stderr
    (group,) = yaml.safe_load((DOCKER / "prometheus/alerts.yml").read_text())["groups"]
    cases = yaml.safe_load(Path(__file__).with_name("alerts_test.yml").read_text())["tests"]
    fired = {test["alertname"] for case in cases for test in case.get("alert_rule_test", []) if test["exp_alerts"]}
    explained = set(re.findall(r"^\| `(ArtUnmasked\w+)`", (DOCKER.parent / "docs/operations.md").read_text(), re.M))
    assert {rule["alert"] for rule in group["rules"]} == fired == explained


@pytest.fixture(scope="module")
def cluster():
    """What kustomize would apply, and the job."""
    done = run("kustomize", "build", "kubernetes")
    assert (done.returncode, done.stderr) == (0, "")
    return [*yaml.safe_load_all(done.stdout), yaml.safe_load((DOCKER / "kubernetes/rebuild.yaml").read_text())]


def of_kind(cluster, kind):
    return [each["spec"] for each in cluster if each["kind"] == kind]


def test_the_manifests_follow_the_schemas_of_kubernetes(cluster):
    for manifest in cluster:
        kubernetes_validate.validate(manifest, "1.30", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(cluster[0] | {"spek": {}}, "1.30", strict=True)


def test_the_manifests_agree_with_the_server_and_each_other(cluster):
    (pod,) = (each["template"] for each in of_kind(cluster, "Deployment"))
    (container,) = pod["spec"]["containers"]
    options, ports = parsed(container["args"]), {port["name"]: port["containerPort"] for port in container["ports"]}
    assert ports == {name: options["port"] + offset for offset, name in enumerate(["grpc", "metrics", "http"])}
    assert str(Path(options["tls_key"]).parent) in [mount["mountPath"] for mount in container["volumeMounts"]]
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
    assert [probe["path"] for probe in probes] == ["/v1/live", "/v1/live", "/v1/ready"]
    assert {(probe["port"], probe["scheme"]) for probe in probes} == {("http", "HTTPS")}

    monitor, adapter = (
        yaml.safe_load((DOCKER / f"kubernetes/monitoring/{name}.yaml").read_text())
        for name in ("podmonitor", "adapter")
    )
    services, (budget,), (policy,), (scaler,) = (
        of_kind(cluster, kind)
        for kind in ("Service", "PodDisruptionBudget", "NetworkPolicy", "HorizontalPodAutoscaler")
    )
    matchers = [budget["selector"], policy["podSelector"], monitor["spec"]["selector"]]
    for labels in [*(each["selector"] for each in services), *(each["matchLabels"] for each in matchers)]:
        assert labels == pod["metadata"]["labels"]
    assert {port["targetPort"] for service in services for port in service["ports"]} <= set(ports)
    (rule,) = adapter["rules"]["custom"]
    assert (
        re.match(rule["name"]["matches"], rule["seriesQuery"].partition("{")[0])[1]
        == (scaler["metrics"][0]["pods"]["metric"]["name"])
    )
