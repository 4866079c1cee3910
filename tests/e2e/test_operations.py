import json
import random
import resource
import signal
import time

import pytest
from fake_replica import behave
from harness import MODEL, Router, chat, eventually, key_of, run, tenants

pytestmark = pytest.mark.both_shells

TOKENS = {"tokens": [{"name": name, "token": f"key-{name}", "scope": name} for name in ("read", "operate")]}


def verify(router):
    return json.loads(run("audit", "verify", "--config", router.config_path, "--json").stdout)


def restart(router, request):
    router.process.kill()
    router.process.wait()
    again = Router(router.config_path.parent, router.config)
    router.process = again.process
    request.addfinalizer(again.stop)
    again.await_ready()
    return again


def test_the_chain_names_the_first_record_that_was_tampered_with(serve, replica):
    router = serve(replica())
    for _ in range(6):
        router.send(chat('"}\n{"forged":1}\udc80', model='x"\n'), headers={"x-request-id": 'a","tenant":"b'})
    assert {record["tenant"] for record in router.audit(6)} == {"anonymous"}
    assert (verify(router)["intact"], verify(router)["records"]) == (True, 6)
    lines = router.audit_path.read_text().splitlines(True)
    for changed, problem in [
        ([*lines[:2], lines[2].replace("404", "200"), *lines[3:]], "line 3: record 3 was changed"),
        (lines[:2] + lines[3:], "line 3: record 3 was removed"),
        (lines[1:], "line 1: record 1 was removed"),
        ([lines[0], lines[2], lines[1], *lines[3:]], "line 2: record 2 was moved"),
        (lines[:3] + lines[2:], "line 4: record 3 is repeated"),
    ]:
        router.audit_path.write_text("".join(changed))
        assert problem in verify(router)["problem"]


def test_a_new_secret_begins_a_new_chain_and_keeps_the_old(serve, replica):
    router = serve(replica(), secret="the first secret, which is long")
    router.send(chat())
    router.audit(1)
    router.write_config({**router.config, "secret": "the second secret, which is long"})
    router.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reloaded" in router.log())
    router.send(chat())
    eventually(lambda: "a new chain begins" in router.log())
    old = router.audit_path.with_name(router.audit(2)[0]["earlier"])
    assert run("audit", "verify", "--config", router.config_path).returncode == 0
    assert run("audit", "verify", old, env={"RECKON_SECRET": "the first secret, which is long"}).returncode == 0


def test_switching_all_traffic_is_rolled_back_against_what_came_before(serve, replica):
    blue, green = replica(), replica()
    green.behaviour = lambda call: call.reply({}, 500)
    rollout = {"name": "green", "weight": 0, "pool": "green", "rollback": {"min_requests": 10}}
    models = [{"name": MODEL, "pools": {"blue": blue.url, "green": green.url}}]
    router = serve(models=models, rollouts=[rollout], health={"failures": 1000})
    for n in range(40):
        if n == 15:
            router.api("promote", "green")
        assert router.send(chat(f"Customer {n}")).status == 200
    assert router.api("rollouts").json()["rollouts"][0]["rolled_back_for"] == "errors"


def test_the_chain_outlasts_rotation_retention_and_a_kill(serve, replica, request):
    router = serve(replica(), audit={"path": "audit.jsonl", "file_size": "2KB", "keep_files": 3})
    for _ in range(40):
        router.send(chat())
        time.sleep(0.003)
    eventually(lambda: verify(router)["last_number"] > 40)
    router.process.send_signal(signal.SIGSTOP)
    with router.audit_path.open("a") as log:
        log.write('{"version":1,"ti')
    router = restart(router, request)
    router.send(chat(), headers={"x-request-id": "after"})
    eventually(lambda: run("audit", "query", "--config", router.config_path, "--where", "request_id=after").stdout)
    result = verify(router)
    assert result["intact"] and result["lost"] == 1 and result["records"] < 30
    assert len(list(router.audit_path.parent.glob("audit.jsonl.0*"))) == 2


@pytest.mark.parametrize(("policy", "status", "lost"), [("count", 200, 2), ("refuse", 503, 0)])
def test_a_full_disk_is_counted_or_stops_traffic(serve, replica, policy, status, lost):
    router = serve(replica(), audit={"path": "audit.jsonl", "on_failure": policy})
    for _ in range(9):
        router.send(chat())
    router.audit(9)
    resource.prlimit(router.process.pid, resource.RLIMIT_FSIZE, (router.audit_path.stat().st_size + 20, -1))
    router.send(chat())
    eventually(lambda: router.metric("reckon_audit_failing"))
    assert router.send(chat()).status == status
    eventually(lambda: router.metric("reckon_audit_lost_total") == lost)
    resource.prlimit(router.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    eventually(lambda: not router.metric("reckon_audit_failing"))
    result = verify(router)
    assert (result["intact"], result["lost"], result["records"]) == (True, lost, 10 if lost else 11)


def test_the_admin_api_needs_a_token_of_the_right_scope_and_no_other_site(serve, replica):
    one = replica()
    router = serve(one, admin=TOKENS)
    assert [router.api("fleet", headers=key_of(name)).status for name in ("x", "read", "operate")] == [401, 200, 200]
    assert [router.api("drain", one.url, key_of(name)).status for name in ("x", "read", "operate")] == [401, 403, 200]
    assert [(record["by"], record["status"]) for record in router.audit(3)] == [
        ("unknown", 401),
        ("read", 403),
        ("operate", 200),
    ]
    local = serve(one)
    for headers in [{"Origin": "http://other.example"}, {"Host": "other.example"}, {"Sec-Fetch-Site": "cross-site"}]:
        assert local.api("drain", one.url, headers).status == local.api("decisions", headers=headers).status == 403
    assert local.api("fleet").json()["replicas"][0]["state"] == "up"


def test_forgetting_and_quarantine_outlast_a_restart(serve, replica, request):
    bad, good = replica(), replica()
    router = serve(bad, good, **tenants("a", "b"))

    def salts(target):
        for name in "ab":
            target.send(chat("Some text. " * 99), headers=key_of(name))
        return [call.json()["cache_salt"] for call in good.calls[-2:]]

    router.send(chat(), headers=key_of("a"))
    served = [router.audit(1) and router.api("served", one.url).json()["tenants"] for one in (bad, good)]
    assert sorted(served) == [[], ["a"]]
    assert router.api("served", bad.url, until="2001-01-01").json()["tenants"] == []
    assert run("admin", "quarantine", bad.url, "--admin", router.admin_port).returncode == 0
    bad.calls.clear()
    before, indexed = salts(router), router.metric("reckon_replica_indexed_tokens")
    assert router.api("forget", "a").status == 200
    assert router.metric("reckon_replica_indexed_tokens") < 0.6 * indexed
    after = salts(router)
    assert (after[0] != before[0], after[1] == before[1]) == (True, True)
    router = restart(router, request)
    assert salts(router) == after and not bad.calls
    assert router.api("reset-cache", bad.url).status == router.api("restore", bad.url).status == 200
    assert bad.calls[0].target == "/reset_prefix_cache"
    assert [row["state"] for row in router.api("fleet").json()["replicas"]] == ["up", "up"]


def test_drift_is_located_without_its_text(serve, replica):
    router = serve(replica())
    rules = " ".join(f"Rule{n} says to be helpful{n}." for n in range(80))
    tools = [{"type": "function", "function": {"name": f"tool{n}", "description": f"Does thing{n}"}} for n in range(9)]
    for n in range(6):
        router.send({"messages": [{"role": "system", "content": f"Today is day{n}. {rules}"}]})
        router.send({"messages": [{"role": "system", "content": "A stable prompt of many words. " * 9}]})
        router.send(chat(tools=random.Random(n).sample(tools, 9)))
    reply = router.api("drift")
    system, reordered = reply.json()["drift"]
    assert (system["part"], system["byte"], system["kind"], system["variants"]) == ("system", 10, "changed", 5)
    assert (reordered["part"], reordered["kind"]) == ("tools", "reordered")
    assert system["lost_tokens"] > 5 * len(rules) / 5 and b"Rule" not in reply.body


def test_a_prompt_rolls_out_by_conversation_and_back_by_one_command(serve, replica):
    one = replica()
    router = serve(
        one,
        prompts=[{"name": "shop", "versions": {"v1": "Old.", "v2": "New."}, "current": "v1"}],
        rules=[{"name": "all", "then": {"prompt": "shop"}}],
        rollouts=[{"name": "new", "weight": 0.3, "prompt": "shop", "version": "v2", "rollback": False}],
    )

    def versions(*later):
        for n in range(60):
            router.send({"messages": [*chat(f"Customer {n}")["messages"], *later]})
        return [call.json()["messages"][0]["content"] for call in one.calls[-60:]]

    first = versions()
    assert 8 < first.count("New.") < 28
    assert versions({"role": "assistant", "content": "Yes?"}, *chat("A new lamp, please.")["messages"]) == first
    assert {record["prompt"] for record in router.audit(120)} == {"shop@v1", "shop@v2"}
    assert router.api("rollouts").json()["rollouts"][0]["canary"]["requests"] == 2 * first.count("New.")
    for action, text in (("promote", "New."), ("rollback", "Old.")):
        assert run("admin", action, "new", "--admin", router.admin_port).returncode == 0
        assert set(versions()) == {text}


@pytest.mark.parametrize("fault", ["errors", "latency", None])
def test_a_pool_that_does_worse_is_rolled_back(serve, replica, fault):
    """A 4xx is no fault of the pool's."""
    blue, green = replica(), replica()
    green.behaviour = {
        "errors": lambda call: call.reply({}, 500),
        "latency": lambda call: (time.sleep(0.2), behave(call)),
        None: lambda call: call.reply({}, 400),
    }[fault]
    rollout = {"name": "green", "weight": 0.5, "pool": "green", "rollback": {"min_requests": 10, "latency": 4}}
    router = serve(
        models=[{"name": MODEL, "pools": {"blue": blue.url, "green": green.url}}],
        rollouts=[rollout],
        health={"failures": 1000},
    )
    for n in range(100):
        router.send(chat(f"Customer {n}"))
    shown = router.api("rollouts").json()["rollouts"][0]
    assert (shown["weight"], shown.get("rolled_back_for")) == (0 if fault else 0.5, fault)
    assert (len(green.calls) < 30) == bool(fault)
