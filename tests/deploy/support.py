"""What the deployment tests share."""

import os
import re
import subprocess

import yaml
from harness import ROOT

DEPLOY = ROOT / "deploy"
MANUAL = (ROOT / "docs/deployment.md").read_text()


def attempt(*command, env=None, **options):
    environment = {**os.environ, **(env or {})}
    return subprocess.run([*map(str, command)], capture_output=True, text=True, env=environment, **options)


def output(*command, **options):
    """What a command prints. It has to succeed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def load(path):
    return yaml.safe_load(path.read_text())


def example(language, containing):
    """The manual's one example that has this text."""
    [block] = [block for block in re.findall(rf"```{language}\n(.*?)```", MANUAL, re.S) if containing in block]
    return block
