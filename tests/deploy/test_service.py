"""The systemd unit and the configuration that comes with it."""

import shlex

from harness import RECKON, chat, eventually
from support import DEPLOY, attempt, load, output

UNIT = (DEPLOY / "reckon.service").read_text()
CONFIG = "/etc/reckon/reckon.yaml"


def setting(name):
    return [line.partition("=")[2] for line in UNIT.splitlines() if line.startswith(name + "=")]


def test_systemd_accepts_the_unit_and_rates_it_well_confined(tmp_path):
    unit = tmp_path / "reckon.service"
    unit.write_text(UNIT.replace("/usr/bin/reckon", RECKON))
    done = attempt("systemd-analyze", "verify", "--man=no", unit)
    # An unknown key is only a warning.
    assert (done.returncode, [line for line in done.stderr.splitlines() if "reckon" in line]) == (0, [])
    output("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)


def test_the_configuration_writes_only_where_the_unit_lets_it():
    config = load(DEPLOY / "reckon.yaml")
    assert config["state"].startswith(f"/var/lib/{setting('StateDirectory')[0]}/")
    assert config["audit"]["path"].startswith(f"/var/log/{setting('LogsDirectory')[0]}/")
    caches = [assignment.partition("=")[2] for assignment in setting("Environment")[0].split()]
    assert {cache.rpartition("/")[0] for cache in caches} == {f"/var/cache/{setting('CacheDirectory')[0]}"}


def test_it_serves_and_a_reload_reports_a_mistake(serve, replica):
    config = load(DEPLOY / "reckon.yaml")
    config |= {"state": "state.json", "models": [{"replicas": [replica.url]}], "classifier": {"encoder": "off"}}
    config["audit"]["path"] = "audit.jsonl"
    router = serve(config)
    assert shlex.split(setting("ExecStart")[0]) == ["/usr/bin/reckon", "serve", "--config", CONFIG]
    assert router.send(chat()).status == 200

    def reload():
        script = " && ".join(setting("ExecReload")).replace("/usr/bin/reckon", RECKON)
        return attempt(
            "sh", "-c", script.replace(CONFIG, str(router.config_path)), env={"MAINPID": str(router.process.pid)}
        )

    assert reload().returncode == 0
    eventually(lambda: router.metric("reckon_config_reloads_total", result="ok") == 1)
    router.write_config({**config, "modles": []})
    refused = reload()
    assert refused.returncode == 1
    assert "modles" in refused.stderr
