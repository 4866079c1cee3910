"""The Prometheus files and the Grafana dashboard's queries, on a real Prometheus that scrapes Reckon."""

import contextlib
import http.client
import json
import math
import re
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
from fake_replica import FakeReplica, event
from harness import GREETING, PROOF, Router, chat, eventually, free_ports, key_of, tenants
from support import DEPLOY, MANUAL, load, output

MONITORING = DEPLOY / "monitoring"
RULE_TESTS = Path(__file__).parent / "alerts_test.yaml"
RULES = [rule for group in load(MONITORING / "alerts.yaml")["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((MONITORING / "grafana.json").read_text())


def answer_from_cache(call):
    usage = {"prompt_tokens": 2000, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 1500}}
    choice = {"index": 0, "delta": {"content": "Yes."}, "finish_reason": "stop"}
    call.stream([event({"choices": [choice]}), event({"choices": [], "usage": usage}), event("[DONE]")])


class Prometheus:
    """Runs the shipped configuration, with the router's port and short intervals."""

    def __init__(self, folder, router):
        config = load(MONITORING / "prometheus.yaml")
        config["global"] = {"scrape_interval": "250ms", "evaluation_interval": "250ms"}
        config["rule_files"] = [str(MONITORING / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{router.admin_port}"]}]
        (folder / "prometheus.yml").write_text(json.dumps(config))
        [self.port] = free_ports(1)
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
        self.process = subprocess.Popen(
            ["prometheus", *options, f"--web.listen-address=127.0.0.1:{self.port}"], cwd=folder
        )

    def get(self, path, **query):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", f"/api/v1/{path}?{urlencode(query)}")
            reply = connection.getresponse()
            assert reply.status == 200, reply.read()
            return json.load(reply)["data"]

    def values(self, query):
        values = [float(row["value"][1]) for row in self.get("query", query=query)["result"]]
        return [value for value in values if math.isfinite(value)]

    def has_scraped(self, query):
        with contextlib.suppress(OSError, AssertionError):  # It is still starting.
            return self.values(query)

    def stop(self):
        self.process.kill()
        self.process.wait()


def send_traffic(router, rounds):
    for number in range(rounds):
        for text in [GREETING, PROOF, "Please charge 4111 1111 1111 1111."]:
            assert router.send(chat(f"{text} {rounds}.{number}", stream=True), headers=key_of("a")).status == 200


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    """A router that has seen some of everything, whose Valkey is down, and its Prometheus."""
    with contextlib.ExitStack() as stack:
        replicas = [FakeReplica(), FakeReplica()]
        for replica in replicas:
            replica.behaviour = answer_from_cache
            stack.callback(replica.kill)
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        config = {
            "models": [{"replicas": [replica.url for replica in replicas]}],
            "classifier": {"encoder": "off"},
            "reasoning": {"holdout": 0.5, "max_loss": 1},
            "valkey": {"address": f"127.0.0.1:{closed.getsockname()[1]}"},
            **tenants(a={"limits": {"budget": {"tokens": 10**9}}}),
        }
        router = Router(tmp_path_factory.mktemp("router"), config)
        stack.callback(router.stop)
        prometheus = Prometheus(tmp_path_factory.mktemp("prometheus"), router)
        stack.callback(prometheus.stop)
        router.await_ready()
        # A rate needs a scrape before the requests and one after.
        total = 0
        for rounds in [60, 40]:
            send_traffic(router, rounds)
            total += 3 * rounds
            eventually(lambda total=total: prometheus.has_scraped(f"sum(reckon_requests_total) == {total}"), seconds=60)
        yield router, prometheus


def test_promtool_accepts_the_files():
    output("promtool", "check", "config", "--lint-fatal", MONITORING / "prometheus.yaml")
    output("promtool", "test", "rules", RULE_TESTS)


def test_every_alert_is_documented_and_is_tested_both_firing_and_silent():
    alerts = {rule["alert"] for rule in RULES if "alert" in rule}
    cases = [case for test in load(RULE_TESTS)["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == alerts
    assert {case["alertname"] for case in cases if not case.get("exp_alerts")} == alerts
    assert set(re.findall(r"`(Reckon[A-Z]\w+)`", MANUAL)) == alerts


def test_promtool_accepts_the_metrics(scraped):
    router, _ = scraped
    output("promtool", "check", "metrics", input=router.admin("/metrics").body.decode())


def test_the_rules_read_series_that_reckon_has(scraped):
    _, prometheus = scraped
    selectors = {found for rule in RULES for found in re.findall(r"\b(?:reckon_\w+|up)(?:\{.*?\})?", rule["expr"])}
    selectors = {one.replace('"5.."', '"2.."') for one in selectors if not one.startswith("reckon_cache_hit")}
    assert [one for one in selectors if not prometheus.values(one)] == []


def test_a_real_fault_raises_its_alert_and_no_other_is_raised(scraped):
    router, prometheus = scraped
    router.write_config({"no_such_key": 1})
    router.process.send_signal(signal.SIGHUP)
    eventually(lambda: prometheus.values('ALERTS{alertname="ReckonReloadFailed", alertstate="firing"}'))
    states = {alert["labels"]["alertname"]: alert["state"] for alert in prometheus.get("alerts")["alerts"]}
    assert states["ReckonValkeyDown"] == "pending"
    assert [name for name, state in states.items() if state == "firing"] == ["ReckonReloadFailed"]


def test_every_query_of_the_dashboard_returns_data(scraped):
    _, prometheus = scraped
    [variable] = [one for one in DASHBOARD["templating"]["list"] if one["name"] == "job"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    [job] = prometheus.get(f"label/{label}/values", **{"match[]": metric})
    shown = {}
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"] if panel["type"] != "row" else []:
            query = target["expr"].replace("$job", job).replace("$__rate_interval", "1m")
            shown[panel["title"]] = prometheus.values(query)
            assert shown[panel["title"]], query
            labels = prometheus.get("query", query=query)["result"][0]["metric"]
            assert set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))) <= set(labels), query
    assert shown["Cache hit rate"] == [pytest.approx(0.75)]
    assert shown["Replicas up"] == [2]
    assert 0 < shown["Thinking"][0] < 1
