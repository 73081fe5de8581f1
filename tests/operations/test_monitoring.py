"""Metrics, logs and the dashboard, with a real Prometheus."""

import json
import logging
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
import urllib3
import yaml

from artunmasked.serving.ports import free_port
from artunmasked_client import BusyError, ImageError, request_id
from footprints import Footprint
from operations.calls import READ, count, until
from programs import find

DOCKER = Path(__file__).parents[2] / "docker"
BEARER = {"Authorization": f"Bearer {READ}"}


def fate(client, image):
    try:
        return client.screen(image).verdict
    except (BusyError, ImageError) as error:
        return error.code


def test_the_counters_add_up_to_what_was_sent_through_an_overload(guarded, client, works):
    def counters():
        verdicts = {"copy": count(guarded, "verdicts_total", verdict="copy")}
        errors = {code: count(guarded, "errors_total", code=code) for code in ("busy", "not_an_image")}
        others = {name: count(guarded, f"{name}_count") for name in ("upload_seconds", "ai_probability", "match_score")}
        return Counter(verdicts | errors | others | {"calls": count(guarded, "calls_total", model="screen")})

    until(lambda: not any((Footprint(guarded.pid).folder / "traces").iterdir()))
    before, images = counters(), [*works, b"notes"] * 15
    with ThreadPoolExecutor(len(images)) as pool:
        fates = Counter(pool.map(lambda image: fate(client, image), images))
    fates[fate(client, b"notes")] += 1
    assert set(fates) == {"copy", "not_an_image", "busy"}
    expected = fates + Counter(dict.fromkeys(["upload_seconds", "ai_probability", "match_score"], fates["copy"]))
    until(lambda: counters() - before == expected + Counter(calls=len(images) + 1), seconds=30)
    assert count(guarded, "gallery_works") == len(works)


def test_a_call_is_logged_by_its_id_and_nothing_else_of_the_callers(guarded, client, https, works, caplog):
    def logged(name):
        return {record.message: vars(record) for record in caplog.records if vars(record).get("request_id") == name}

    caplog.set_level(logging.INFO, "artunmasked")
    with request_id("bad-file"), pytest.raises(ImageError):
        client.screen(b"private words", uploader="private name")
    fields = {"image": ("private.jpg", works[0].read_bytes()), "uploader": "private name"}
    answer = https.request(
        "POST", f"{guarded.http_url}/v1/screen", fields=fields, headers=BEARER | {"X-Request-Id": 'a"b'}
    )
    assert answer.headers["X-Request-Id"] == "a_b"
    until(lambda: logged("bad-file") and len(logged("a_b")) == 2)
    assert logged("bad-file")["failed"]["code"] == "not_an_image"
    assert logged("a_b")["screened"]["sha256"] == answer.json()["sha256"]
    assert (logged("a_b")["http"]["route"], logged("a_b")["http"]["status"]) == ("screen", 200)
    assert not re.search(f"private|{READ}", str([vars(record) for record in caplog.records]))


def test_our_metrics_pass_promtool(guarded, https):
    text = https.request("GET", guarded.metrics_url, headers=BEARER).data
    done = subprocess.run([find("promtool"), "check", "metrics"], input=text, capture_output=True)
    assert b'nv_inference_request_success{model="screen"' in text
    assert [line for line in done.stderr.splitlines() if not line.startswith(b"nv_")] == []


@pytest.fixture
def prometheus(guarded, pems, tmp_path):
    """The shipped configuration, aimed at our server. Yields a function that answers a query with its values."""
    config, address = yaml.safe_load((DOCKER / "prometheus/prometheus.yml").read_text()), f"127.0.0.1:{free_port()}"
    config["global"] = {"scrape_interval": "500ms"}
    config["rule_files"] = [str(DOCKER / "prometheus" / name) for name in config["rule_files"]]
    config["scrape_configs"][0] |= {
        "scheme": "https",
        "tls_config": {"ca_file": str(pems / "ca.pem")},
        "authorization": {"credentials": READ},
        "static_configs": [{"targets": [guarded.metrics_url.split("/")[2]]}],
    }
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    options = {"config.file": "prometheus.yml", "storage.tsdb.path": "data", "web.listen-address": address}

    def ask(query):
        with suppress(urllib3.exceptions.HTTPError):
            answer = urllib3.request("GET", f"http://{address}/api/v1/query", fields={"query": query}, retries=False)
            if answer.status != 503:
                assert answer.status == 200, answer.data
                return [each["value"][1] for each in answer.json()["data"]["result"] if each["value"][1] != "NaN"]

    command = [find("prometheus"), *(f"--{name}={value}" for name, value in options.items())]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        yield ask
        process.kill()


def test_every_panel_and_alert_finds_its_data_under_load(guarded, client, https, works, prometheus):
    def busy_until(query):
        assert [fate(client, image) for image in (works[0], b"notes")] == ["copy", "not_an_image"]
        assert https.request("GET", f"{guarded.http_url}/v1/works", headers=BEARER).status == 200
        return prometheus(query)

    until(lambda: prometheus("up == 1"))
    until(
        lambda: busy_until(
            "increase(artunmasked_http_seconds_count[1m]) > 0 and on() rate(artunmasked_upload_seconds_count[1m]) > 0"
        )
    )
    panels = json.loads((DOCKER / "grafana/dashboards/artunmasked.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    (rule,) = yaml.safe_load((DOCKER / "kubernetes/monitoring/adapter.yaml").read_text())["rules"]["custom"]
    queries.append(rule["metricsQuery"].replace("<<.GroupBy>>", "instance").replace("<<.LabelMatchers>>", ""))
    (group,) = yaml.safe_load((DOCKER / "prometheus/alerts.yml").read_text())["groups"]
    queries += re.findall(r"\b(?:artunmasked_\w+|up)(?:\{.*?\})?", " ".join(each["expr"] for each in group["rules"]))
    filled = [query.replace("$instance", ".*").replace("$__rate_interval", "1m") for query in queries]
    assert len(filled) > 40
    assert [query for query in filled if not prometheus(query)] == []
