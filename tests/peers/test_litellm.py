"""Reckon behind a real LiteLLM proxy, which knows the teams. Run by `make test-peers`, outside CI."""

import contextlib
import json
import os
import re
import subprocess

import pytest
from harness import MODEL, ROOT, Client, chat, eventually, free_ports, key_of, run, tenants

HEADER = "x-litellm-user_api_key_team_id"
# LiteLLM keeps its own keys in a database, which this stands in for.
TEAMS = """
from litellm.proxy._types import UserAPIKeyAuth

async def identify(request, api_key):
    return UserAPIKeyAuth(api_key=api_key, team_id=api_key.removeprefix("key-"))
"""


@contextlib.contextmanager
def litellm(folder, router):
    model = {"model": f"hosted_vllm/{MODEL}", "api_base": router.url + "/v1", "api_key": "key-gateway"}
    config = {
        "model_list": [{"model_name": "auto", "litellm_params": model}],
        "litellm_settings": {"add_user_information_to_llm_headers": True, "telemetry": False},
        "general_settings": {
            "forward_client_headers_to_llm_api": True,
            "custom_auth": "teams.identify",
            "master_key": "sk-" + os.urandom(16).hex(),
        },
    }
    (folder / "teams.py").write_text(TEAMS)
    (folder / "litellm.yaml").write_text(json.dumps(config))
    gateway = Client()
    gateway.port = gateway.admin_port = free_ports(1)[0]
    command = [ROOT / ".venv-peers/bin/litellm", "--config", folder / "litellm.yaml", "--host", "127.0.0.1"]
    environment = {**os.environ, "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    process = subprocess.Popen([*command, "--port", str(gateway.port)], cwd=folder, env=environment)

    def serves():
        assert process.poll() is None
        with contextlib.suppress(OSError):
            return gateway.admin("/health/liveliness").status == 200

    try:
        eventually(serves, seconds=240)
        yield gateway
    finally:
        process.kill()
        process.wait()


@pytest.mark.timeout(400)
def test_litellms_teams_are_tenants(serve, replica, tmp_path):
    backend = replica()
    router = serve(backend, identity={"proxy": {"header": HEADER, "api_keys": ["key-gateway"]}}, **tenants("a", "b"))
    with litellm(tmp_path, router) as gateway:
        assert [gateway.send(chat(), headers=key_of(team)).status for team in "aba"] == [200] * 3
        assert gateway.send(chat(), headers={**key_of("b"), HEADER: "a"}).status == 200
        gateway.send(chat(), headers={**key_of("b"), HEADER.upper(): "a"})
        assert gateway.send(chat(), headers=key_of("stranger")).status != 200
    assert [record["tenant"] for record in router.audit(5) if record["status"] == 200][:4] == list("abab")
    first, second, third, *forged = (call.json()["cache_salt"] for call in backend.calls)
    assert first == third != second and set(forged) == {second}
    assert router.send(chat(), headers={HEADER: "a"}).status == 401


def test_every_example_that_litellm_ships_is_imported(tmp_path):
    examples = [
        path
        for path in ROOT.glob(".venv-peers/lib/*/site-packages/litellm/**/*.yaml")
        if re.search("^model_list:", path.read_text(), re.M)
    ]
    assert len(examples) > 20
    for path in examples:
        done = run("import", path)
        (tmp_path / "reckon.yaml").write_text(done.stdout)
        env = dict.fromkeys(re.findall(r"\$\{(\w+)\}", done.stdout), "http://127.0.0.1:1") | {
            "DATABASE_URL": "reckon.db"
        }
        checked = run("check", "--offline", "--config", tmp_path / "reckon.yaml", env=env)
        assert checked.returncode == 0 or "no model was carried over" in done.stderr, (
            path,
            done.stderr,
            checked.stderr,
        )
