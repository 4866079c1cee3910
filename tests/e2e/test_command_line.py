"""What every command has in common, and what is generated from their description."""

import json
import re
import subprocess

import pytest
import yaml
from harness import MODEL, chat, run

COMMANDS = re.findall(r"^  ([a-z]+) ", run("--help").stdout, re.M)


def flags_of(command):
    return set(re.findall(r"(?:^  |,)(--[a-z-]+)", run(command, "--help").stdout, re.M))


def test_init_writes_a_configuration_that_serves(serve, replica, tmp_path):
    backends = [replica(), replica(), replica('odd: "${name}"')]
    command = ["init", *(f"--backend={one.url}" for one in backends), "--out", tmp_path / "r.yaml"]
    assert run(*command).returncode == 0
    config = yaml.safe_load((tmp_path / "r.yaml").read_text())
    assert config["models"][0] == {"name": MODEL, "family": "qwen3", "replicas": [one.url for one in backends[:2]]}
    assert serve(**config).send(chat(model='odd: "${name}"')).status == 200
    assert run("check", "--offline", "--config", tmp_path / "r.yaml").returncode == 0
    assert "--force" in run(*command).stderr
    backends[0].kill()
    assert "start the server" in run(*command, "--force").stderr


@pytest.mark.parametrize(("words", "hint"), [(["serev"], '"serve"'), (["serve", "--bakend", "x"], '"--backend"')])
def test_a_typo_gets_a_suggestion(words, hint):
    done = run(*words)
    assert (done.returncode, hint in done.stderr) == (2, True)


def test_help_the_man_page_and_completions_cover_every_command():
    assert len(COMMANDS) > 10
    page = run("man").stdout.replace("\\-", "-")
    for command in COMMANDS:
        assert f"reckon {command}" in run(command, "--help").stdout.partition("Example:")[2]
        section = page.partition(f".SS {command}\n")[2].partition(".SS ")[0]
        assert all(flag in section for flag in flags_of(command) - {"--help"})
        script = run("completions", "bash").stdout + f"COMP_WORDS=(reckon {command} --); COMP_CWORD=2; _reckon"
        script += '; echo "${COMPREPLY[@]}"'
        offered = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout
        assert set(offered.split()) == flags_of(command) | {"--help"}


def test_every_route_of_the_openapi_description_exists(serve, replica):
    router = serve(replica())
    paths = router.api("openapi.json").json()["paths"]
    assert len(paths) > 15
    for path, methods in paths.items():
        name = path.removeprefix("/api/v1/")
        reply = router.api(name) if "get" in methods else router.api(name, "nothing")
        assert b"no such route" not in reply.body and json.loads(reply.body)
    assert b"no such route" in router.api("other").body
