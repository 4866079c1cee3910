"""The Containerfile and the Compose file, as far as they can be checked without a container engine, and the release."""

import json
import re
import shutil
from urllib.parse import urlsplit

from harness import RECKON, ROOT, chat
from kubernetes import program
from support import DEPLOY, attempt, load, output

CONTAINERFILE = (DEPLOY / "Containerfile").read_text()
TOKEN = {"RECKON_ADMIN_TOKEN": "the tests' own token"}


def compose(run, env, *more):
    return run(
        program("docker-compose"), "--file", DEPLOY / "compose.yaml", *more, "config", "--format", "json", env=env
    )


def test_the_build_context_is_enough_to_configure(tmp_path):
    for name in re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.M):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    output("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja")
    installed = re.findall(
        rf'"({re.escape(str(tmp_path))}/(?!build)[^"]+)"', (tmp_path / "build/cmake_install.cmake").read_text()
    )
    assert installed
    assert [path for path in installed if not (tmp_path / path).exists()] == []
    assert "cpack" in output("make", "--dry-run", "deb", cwd=tmp_path)


def test_the_image_and_the_chart_agree_on_a_user_that_is_not_root():
    [user] = re.findall(r"^USER (\d+):", CONTAINERFILE, re.M)
    assert int(user) > 0
    assert f"useradd --uid {user} " in CONTAINERFILE
    assert f"runAsUser: {user}\n" in (DEPLOY / "helm/reckon/templates/deployment.yaml").read_text()


def test_a_build_that_cannot_fetch_the_encoder_fails(tmp_path):
    [step] = re.findall(r'^RUN (.*FETCH_ENCODER" = no.*)$', CONTAINERFILE, re.M)
    script = step.replace("reckon", RECKON)
    env = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    codes = [attempt("sh", "-c", script, env={**env, "FETCH_ENCODER": fetch}).returncode for fetch in ["yes", "no"]]
    assert codes == [1, 0]


def test_a_release_needs_a_tag_that_is_its_version():
    done = attempt(ROOT / "scripts/release.sh", "v99.0.0")
    assert done.returncode == 2
    assert f"write the tag as v{output(RECKON, '--version').split()[-1]}" in done.stderr


def test_actionlint_accepts_the_release_workflow():
    output(program("actionlint"), ROOT / ".github/workflows/release.yml")


def test_compose_asks_for_a_token():
    done = compose(attempt, {"RECKON_ADMIN_TOKEN": ""})
    assert done.returncode != 0
    assert "RECKON_ADMIN_TOKEN" in done.stderr


def test_compose_routes_to_its_replicas_and_publishes_none():
    services = json.loads(compose(output, TOKEN))["services"]
    reckon = services.pop("reckon")
    assert {port["host_ip"] for port in reckon["ports"]} == {"127.0.0.1"}
    [mount] = [volume for volume in reckon["volumes"] if volume["type"] == "bind"]
    assert mount["target"] in json.loads(re.search(r"^CMD (.*)$", CONTAINERFILE, re.M)[1])
    output(RECKON, "check", "--offline", "--config", mount["source"], env=reckon["environment"])
    [model] = load(DEPLOY / mount["source"])["models"]
    assert {urlsplit(url).hostname for url in model["replicas"]} == set(services)
    for vllm in services.values():
        assert "ports" not in vllm
        assert json.loads(vllm["command"][-1])["enable_kv_cache_events"]


def test_compose_can_add_a_postgresql_that_only_reckon_reaches():
    env = TOKEN | {"POSTGRES_PASSWORD": "hunter2"}
    services = json.loads(compose(output, env, "--file", DEPLOY / "compose-postgresql.yaml"))["services"]
    url = urlsplit(services["reckon"]["environment"]["RECKON_DATABASE"])
    database = services[url.hostname]
    assert database["environment"] == {"POSTGRES_USER": url.username, "POSTGRES_PASSWORD": url.password}
    assert "ports" not in database


def test_the_compose_configuration_serves_and_takes_the_token(serve, replica):
    local = {"state": "state.json", "audit": {"path": "audit.jsonl"}, "classifier": {"encoder": "off"}}
    env = TOKEN | {"RECKON_DATABASE": "reckon.db", "RECKON_SECRET": ""}
    router = serve(load(DEPLOY / "compose-reckon.yaml") | local, "--backend", replica.url, env=env)
    assert router.send(chat()).status == 200
    assert router.api("fleet").status == 401
    assert router.api("fleet", headers={"Authorization": f"Bearer {TOKEN['RECKON_ADMIN_TOKEN']}"}).status == 200
