"""The manual's examples, links and names, against the program and the tree.

A block marked `yaml` is a Reckon configuration; any other YAML is marked `yml`.
Commands are in `sh` and `console` blocks.
"""

import functools
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import RECKON, ROOT, SECRET, eventually, free_ports, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "models/README.md", ROOT / "training/README.md"]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


def blocks(page, *languages):
    return [text for language, text in FENCE.findall(page.read_text()) if language in languages]


def prose(page):
    return FENCE.sub("", page.read_text())


def configurations():
    return [pytest.param(text, id=f"{page.stem}-{n}") for page in PAGES for n, text in enumerate(blocks(page, "yaml"))]


def check_offline(text, folder):
    """The backend stands in for the models of a fragment that has none. The file's own are checked all the same."""
    (folder / "reckon.yaml").write_text(text)
    env = {name: f"{SECRET} {name}" for name in re.findall(r"\$\{(\w+)\}", text)}
    return run("check", "--offline", "--config", folder / "reckon.yaml", "--backend", "127.0.0.1:1", env=env)


@pytest.mark.parametrize("text", configurations())
def test_a_configuration_is_valid(text, tmp_path):
    done = check_offline(text, tmp_path)
    assert done.returncode == 0, f"{done.stderr}If this is not Reckon's configuration, mark its block yml."


@functools.cache
def help_of(*command):
    return run(*command, "--help").stdout


def names_in(help_text, heading):
    return set(re.findall(r"^  (\S+)", re.search(rf"^{heading}:\n((?:  .*\n)+)", help_text, re.M)[1], re.M))


def reckon_lines(page):
    """The arguments of each command line, in a block or between backticks."""
    code = blocks(page, "sh", "console") + re.findall(r"`([^`]+)`", prose(page))
    for line in "\n".join(code).replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^ *|\$ |[|&;] |=\S+ |sudo )(?:(?:\./)?build/)?reckon +([-a-z][^|&;>]*)", line):
            yield shlex.split(found[1], comments=True)


def test_commands_and_flags_exist():
    lines = [(page.name, words) for page in PAGES for words in reckon_lines(page)]
    assert len(lines) > 40
    for page, words in lines:
        command = [] if words[0].startswith("-") else words[:1]
        assert set(command) <= names_in(help_of(), "Subcommands"), (page, words)
        flags = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert flags <= set(re.findall(r"--[\w-]+", help_of(*command))), (page, words)
        if command == ["admin"] and words[1:] and words[1].islower() and not words[1].startswith("-"):
            assert words[1] in admin_names() | resource_names(), (page, words)


def admin_names():
    return names_in(help_of("admin"), "Views") | names_in(help_of("admin"), "Actions")


def resource_names():
    return names_in(help_of("admin"), "Keys, tenants and records")


def metrics_in(text):
    return set(re.findall(r"(?<![\w/.-])reckon_[a-z_]*[a-z]\b", text))


def exported_metrics():
    source = "".join(path.read_text() for path in ROOT.glob("src/telemetry/*.cpp"))
    joined = {f"reckon_saved_per_request_{unit}" for unit in ("tokens", "seconds")}
    return set(re.findall(r'"(reckon_[a-z_]*[a-z])"', source)) | joined


def test_operations_lists_every_command_route_and_metric():
    text = (ROOT / "docs/operations.md").read_text()
    assert names_in(help_of(), "Subcommands") | admin_names() | exported_metrics() <= set(re.findall(r"`(\S+?)`", text))


def test_named_metrics_exist():
    named = {re.sub("_(bucket|sum|count)$", "", name) for page in PAGES for name in metrics_in(page.read_text())}
    assert named == exported_metrics()


def test_named_tests_exist():
    source = "".join(path.read_text() for kind in ("py", "cpp") for path in ROOT.glob(f"tests/**/*_*.{kind}"))
    known = {
        *re.findall(r"^def (test_\w+)", source, re.M),
        *map(".".join, re.findall(r"TEST\w*\((\w+), (\w+)", source)),
    }
    named = {name for page in PAGES for name in re.findall(r"`(test_\w+|[A-Z]\w+\.[A-Z][a-z]*[A-Z]\w+)`", prose(page))}
    assert len(named) > 20 and named <= known


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall("^#+ (.*)", prose(page), re.M)
    }


def test_links_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose(page))]
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert links and not broken, "\n".join(broken)


def is_ready(port):
    return subprocess.run(["curl", "-sf", f"http://127.0.0.1:{port}/readyz"], capture_output=True).returncode == 0


@pytest.mark.numeric
def test_getting_started_works_as_written(tmp_path, cached_encoder, request):
    """Only the addresses change. Each server runs until the next is started, as in a reader's first terminal."""

    def start(*command, **options):
        process = subprocess.Popen(command, text=True, cwd=tmp_path, **options)
        request.addfinalizer(lambda: (process.kill(), process.wait()))
        return process

    fleet = start(RECKON, "simulate", "--serve", "--replicas", "2", stdout=subprocess.PIPE)
    traffic, admin = free_ports(2)
    page = (ROOT / "docs/getting-started.md").read_text().replace(":8800", f":{traffic}").replace(":8801", f":{admin}")
    for example in ("http://10.0.0.1:8000", "http://10.0.0.2:8000"):
        page = page.replace(example, fleet.stdout.readline().strip())
    env = {**os.environ, "PATH": f"{Path(RECKON).parent}:{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
    servers = []
    for language, text in FENCE.findall(page):
        if language == "yaml":
            (tmp_path / "reckon.yaml").write_text(text)
            continue
        text = text.replace("\\\n", " ")
        steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)" if language == "console" else r"(.+)()", text, re.M)
        for command, printed in steps:
            if command.startswith("reckon serve"):
                for server in servers[-1:]:
                    server.terminate()
                    assert server.wait(30) == 0
                servers.append(start(*shlex.split(command), f"--listen={traffic}", f"--admin={admin}", env=env))
                assert eventually(lambda: servers[-1].poll() is not None or is_ready(admin), seconds=120)
                assert servers[-1].poll() is None, command
                continue
            script = f"set -eo pipefail; {command}; env -0 > environment"
            done = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == 0, (command, done.stdout, done.stderr)
            assert not printed or done.stdout == printed, command
            env = dict(line.split("=", 1) for line in (tmp_path / "environment").read_text().split("\0")[:-1])
    assert len(servers) == 4
