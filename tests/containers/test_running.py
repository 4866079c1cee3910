"""The image, the systemd unit, the Compose file and the chart's pod, each run for real under Podman."""

import contextlib
import json
import re
import subprocess

import pytest
import yaml
from engine import IMAGE, Shipped, podman
from harness import GREETING, chat, eventually
from kubernetes import program
from support import DEPLOY, attempt, output

ROUTER = Shipped()


def test_the_image_serves_with_its_own_configuration_and_stops_cleanly(start, replica):
    container = start(IMAGE)
    ROUTER.check_that_it_serves()
    assert podman("exec", container, "id", "-u") == "10001"
    assert GREETING not in podman("exec", container, "cat", "/var/log/reckon/audit.jsonl")
    podman("stop", container)
    assert podman("inspect", "--format={{.State.ExitCode}}", container) == "0"


def test_the_service_runs_in_its_sandbox_and_reloads_and_restarts(start, replica):
    # systemd needs the capability to set up the unit's sandbox.
    host = start("--systemd=always", "--cap-add=SYS_ADMIN", "localhost/reckon-systemd:test")

    def systemctl(*arguments, run=podman):
        return run("exec", host, "systemctl", *arguments)

    def try_podman(*arguments):
        return attempt("podman", *arguments)

    eventually(lambda: systemctl("is-active", "basic.target", run=try_podman).returncode == 0, seconds=60)
    systemctl("enable", "--now", "reckon")
    try:
        ROUTER.check_that_it_serves()
        first = systemctl("show", "--value", "--property=MainPID", "reckon")
        status = podman("exec", host, "cat", f"/proc/{first}/status")
        assert "CapBnd:\t0000000000000000" in status
        assert "Uid:\t0\t" not in status
        eventually(lambda: podman("exec", host, "cat", "/var/log/reckon/audit.jsonl"))

        systemctl("reload", "reckon")
        eventually(lambda: b'reckon_config_reloads_total{result="ok"} 1' in ROUTER.admin("/metrics").body)
        podman("exec", host, "cp", "/etc/reckon/reckon.yaml", "/tmp/good.yaml")
        podman("exec", host, "sh", "-c", "echo 'modles: []' >> /etc/reckon/reckon.yaml")
        assert systemctl("reload", "reckon", run=try_podman).returncode != 0
        assert ROUTER.send(chat()).status == 200
        podman("exec", host, "cp", "/tmp/good.yaml", "/etc/reckon/reckon.yaml")

        systemctl("kill", "--signal=KILL", "reckon")
        eventually(lambda: systemctl("show", "--value", "--property=MainPID", "reckon") not in ("0", first))
        ROUTER.check_that_it_serves()
        systemctl("stop", "reckon")
        assert systemctl("show", "--value", "--property=Result", "reckon") == "success"
    finally:
        print(podman("exec", host, "journalctl", "--unit=reckon"))


@pytest.fixture
def compose(tmp_path):
    """Docker's own Compose, on Podman's API. Reckon's demo stands in for vLLM, which needs GPUs."""
    (tmp_path / "stand-ins.yaml").write_text(f"""
        x-stand-in: &stand-in
          image: {IMAGE}
          command: [serve, --demo, --listen, ":8000"]
        services:
          vllm-0: {{<<: *stand-in, deploy: !reset null}}
          vllm-1: {{<<: *stand-in, deploy: !reset null}}
          reckon: {{image: "{IMAGE}", build: !reset null}}
    """)
    api = tmp_path / "podman.sock"
    env = {"DOCKER_HOST": f"unix://{api}", "RECKON_ADMIN_TOKEN": "the tests' own token"}
    env["RECKON_SECRET"] = "the tests' own secret" * 2
    files = ["--project-name=reckon-test", f"--file={DEPLOY}/compose.yaml", f"--file={tmp_path}/stand-ins.yaml"]

    def run(*arguments):
        return output(program("docker-compose"), *files, *arguments, env=env)

    with contextlib.ExitStack() as stack:
        service = stack.enter_context(subprocess.Popen(["podman", "system", "service", "--time=0", f"unix://{api}"]))
        stack.callback(service.terminate)
        eventually(api.exists)
        stack.callback(run, "down", "--volumes", "--timeout=1")
        stack.callback(lambda: print(run("logs")))
        yield run


def test_compose_serves_finds_both_replicas_and_keeps_its_keys(compose):
    operator = {"Authorization": "Bearer the tests' own token"}
    compose("up", "--detach")
    ROUTER.check_that_it_serves()
    eventually(lambda: len(re.findall(rb"reckon_replica_up{.*vllm-.*} 1", ROUTER.admin("/metrics").body)) == 2)
    podman("healthcheck", "run", compose("ps", "--quiet", "reckon").strip())
    assert ROUTER.resource("POST", "tenants", operator, name="acme").status == 200

    compose("down", "--timeout=5")
    compose("up", "--detach")
    eventually(ROUTER.is_ready, seconds=120)
    assert b"acme" in ROUTER.resource("GET", "tenants", operator).body


def test_the_charts_pod_serves_and_passes_its_probes(replica, tmp_path):
    podman("network", "create", "reckon-pod")
    gateway = podman("network", "inspect", "--format={{(index .Subnets 0).Gateway}}", "reckon-pod")
    repository, tag = IMAGE.split(":")
    values = {
        "image": {"repository": repository, "tag": tag},
        "replicaCount": 1,
        "config": {"models": [{"replicas": [f"http://{gateway}:{replica.port}"]}]},
    }
    chart = output(
        program("helm"), "template", "reckon", DEPLOY / "helm/reckon", "--values=-", input=json.dumps(values)
    )
    objects = tmp_path / "objects.yaml"
    by_kind = {one["kind"]: one for one in yaml.safe_load_all(chart)}
    objects.write_text(yaml.dump_all([by_kind["ConfigMap"], by_kind["Deployment"]]))
    try:
        podman("kube", "play", "--network=reckon-pod", objects)
        ROUTER.check_that_it_serves()
        [container] = podman("ps", "--quiet", f"--filter=ancestor={IMAGE}").split()
        assert podman("inspect", "--format={{.HostConfig.ReadonlyRootfs}}", container) == "true"
        # Podman knows neither named ports nor hooks, so these are made here as the kubelet would make them.
        [spec] = by_kind["Deployment"]["spec"]["template"]["spec"]["containers"]
        ports = {port["name"]: port["containerPort"] for port in spec["ports"]}
        for probe in (spec[kind]["httpGet"] for kind in ("startupProbe", "livenessProbe", "readinessProbe")):
            podman("exec", container, "curl", "--fail", f"http://127.0.0.1:{ports[probe['port']]}{probe['path']}")
        podman("exec", container, *spec["lifecycle"]["preStop"]["exec"]["command"])
    finally:
        print(attempt("podman", "pod", "logs", "--latest"))
        attempt("podman", "kube", "down", objects)
        attempt("podman", "volume", "rm", "--force", "reckon", "state")
        podman("network", "rm", "reckon-pod")
