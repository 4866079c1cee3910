"""The ledger of usage, budgets, and both while the database or a router fails."""

import contextlib
import csv
import datetime
import io
import json
import lzma
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import MODEL, PROOF, ROOT, SECRET, chat, eventually, key_of, run, tenants
from test_keys import ask, new_key

USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 300,
    "prompt_tokens_details": {"cached_tokens": 400},
    "completion_tokens_details": {"reasoning_tokens": 200},
}
COST = {"input": 0.10, "cached": 0.01, "output": 0.40}  # So a reply with that usage costs 0.000184.


def priced(server):
    server.behaviour = lambda call: call.reply({"choices": [], "usage": USAGE})
    return [{"name": MODEL, "replicas": [server.url], "cost": COST}]


def rows(router, query=""):
    reply = router.api(f"usage?{query}")
    assert reply.status == 200, reply.body
    return reply.json()["rows"]


def today():
    return datetime.datetime.now(datetime.UTC).date()


def test_the_totals_equal_the_replies_own(serve, replica, database):
    router = serve(models=priced(replica()), database=database, reasoning={"mode": "passthrough"}, **tenants("a", "b"))
    key = new_key(router)
    for headers in [key_of("a"), key_of("b"), key_of("b")]:
        assert router.send(chat(), headers=headers).status == 200
    assert ask(router, key).status == 200
    assert ask(router, key, model="unknown").status == 404
    assert router.send(chat(), "/v1/messages/count_tokens", headers=key_of("a")).status == 200
    sums = {"requests": 2, "input_tokens": 2000, "cached_tokens": 800, "output_tokens": 600, "reasoning_tokens": 400}
    sums |= {"cost": 0.000368, "saved_tokens": 0, "saved_cost": 0}
    assert rows(router, "by=tenant&since=2026-01-01") == [{"tenant": name, **sums} for name in "ab"]
    by_key = [(row["key"], row["key_name"], row["requests"]) for row in rows(router, "by=key&tenant=a")]
    assert by_key == [("", "", 1), (key["id"], "laptop", 1)]
    [row] = rows(router, f"by=model,day&until={today()}")
    assert (row["day"], row["model"], row["requests"]) == (str(today()), MODEL, 4)
    assert rows(router, f"since={today() + datetime.timedelta(1)}") == []
    assert [router.api(f"usage?{bad}").status for bad in ["by=tenant;", "since=May", "format=xml"]] == [400] * 3


@pytest.mark.both_shells
def test_streams_are_counted_on_every_api_without_tenants(serve, replica):
    router = serve(replica(), database="reckon.db", reasoning={"mode": "passthrough"})
    for path in ["chat/completions", "messages", "responses"]:
        assert router.send(chat(stream=True), f"/v1/{path}").status == 200
    router.audit(3)
    [row] = rows(router)
    assert (row["tenant"], row["requests"], row["input_tokens"], row["output_tokens"]) == ("anonymous", 3, 33, 6)


def test_what_was_saved_is_priced_as_output(serve, replica):
    server = replica()
    router = serve(models=[{"name": MODEL, "replicas": [server.url], "cost": {"output": 2}}], database="reckon.db")
    assert router.send(chat()).headers["x-reckon-reasoning"] == "off"
    router.audit(1)
    [row] = rows(router)
    assert row["saved_tokens"] > 0
    assert row["saved_cost"] == pytest.approx(row["saved_tokens"] * 2e-6)


def test_names_stay_text_in_csv(serve, replica):
    names = ["=1+1", "@cmd", 'a,"b";c']
    router = serve(replica(), database="reckon.db", **tenants(*names))
    for name in names:
        router.send(chat(), headers=key_of(name))
    done = run("usage", "--csv", "--admin", router.admin_port)
    table = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [(row["tenant"], row["input_tokens"]) for row in table] == [
        ("'=1+1", "11"),
        ("'@cmd", "11"),
        (names[2], "11"),
    ]
    assert "=1+1" in run("usage", "--tenant", "=1+1", "--admin", router.admin_port).stdout


@pytest.mark.parametrize("budget", [{"tokens": 2600, "per": "day"}, {"cost": 3.68e-4, "per": "week"}])
def test_a_spent_budget_refuses_in_each_apis_shape_and_outlasts_a_kill(serve, replica, database, budget):
    config = {"models": priced(replica()), "database": database, **tenants("b", a={"limits": {"budget": budget}})}
    router = serve(**config)
    assert router.send(chat(), headers=key_of("a")).status == 200
    eventually(lambda: router.metric("reckon_budget_used_ratio", tenant="a") == 0.5)
    assert router.send(chat(), headers=key_of("a")).status == 200
    time.sleep(1)
    router.kill()
    router = serve(**config)
    refused = router.send(chat(), headers=key_of("a"))
    renewal = today() + datetime.timedelta(1 if budget["per"] == "day" else 7 - today().weekday())
    assert (refused.status, refused.json()["error"]["code"]) == (429, "insufficient_quota")
    assert f"renews at {renewal}T00:00:00Z" in refused.error()
    assert 0 < int(refused.headers["retry-after"]) <= 7 * 86_400
    assert router.send(chat(), "/v1/messages", headers=key_of("a")).json()["error"]["type"] == "rate_limit_error"
    assert router.send(chat(), headers=key_of("b")).status == 200


def test_a_keys_budget_is_overshot_only_by_what_is_in_flight(serve, replica):
    router = serve(models=priced(replica()), **tenants("a"))
    key = new_key(router, limits={"budget": {"tokens": 13_000}})
    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(lambda _: ask(router, key).status, range(60)))
    assert 10 <= statuses.count(200) <= 10 + 4
    assert router.metric("reckon_budget_used_ratio", key=key["id"]) >= 1
    assert router.send(chat(), headers=key_of("a")).status == 200


def test_routers_share_a_budget(serve, replica, database):
    config = {"models": priced(replica()), "database": database, **tenants(a={"limits": {"budget": {"tokens": 1}}})}
    first, second = serve(**config), serve(**config)
    assert first.send(chat(), headers=key_of("a")).status == 200
    eventually(lambda: second.metric("reckon_budget_used_ratio") == 1300, seconds=5)
    assert second.send(chat(), headers=key_of("a")).status == 429


def test_three_routers_lose_no_request_and_count_none_twice(serve, replica, postgresql):
    routers = [serve(replica(), database=postgresql.url, **tenants("0", "1", "2")) for _ in range(3)]
    keys = [new_key(routers[0], name) for name in "012"]
    eventually(lambda: all(len(router.api("keys").json()["keys"]) == 3 for router in routers))
    statuses, is_over = [[], [], []], threading.Event()

    def send(number):
        with contextlib.suppress(*[Exception] * (number == 0)):  # The first router is killed.
            while not is_over.wait(0.005):
                statuses[number].append(ask(routers[number], keys[number]).status)

    with ThreadPoolExecutor(3) as pool:
        sending = [pool.submit(send, number) for number in range(3)]
        try:
            for trouble in [postgresql.crash, postgresql.start, routers[0].kill, postgresql.crash, postgresql.start]:
                time.sleep(0.6)
                trouble()
        finally:
            is_over.set()
        for one in sending:
            one.result()
    assert {status for own in statuses for status in own} == {200}
    for router in routers[1:]:
        eventually(lambda router=router: router.metric("reckon_usage_waiting_requests") == 0)
    counted = [row["requests"] for row in rows(routers[1])]
    assert counted[1:] == [len(own) for own in statuses[1:]]
    assert 0 < counted[0] <= len(statuses[0]) + 1


def test_a_router_that_starts_without_its_database_is_closed_until_that_answers(serve, replica, postgresql):
    config = {"database": postgresql.url, "secret": SECRET}
    first = serve(replica(), **config)
    first.resource("POST", "tenants", name="a")
    key = new_key(first)
    postgresql.crash()
    second = serve(replica(), **config)
    assert [ask(first, key).status, ask(second, key).status, second.send(chat()).status] == [200, 503, 503]
    eventually(lambda: first.metric("reckon_database_up") == 0)
    assert first.resource("POST", "keys", tenant="a", name="n").status == 503
    postgresql.start()
    eventually(lambda: ask(second, key).status == 200)
    new_key(first)
    assert "hunter2" not in first.log() + second.log()


def test_no_request_waits_for_a_locked_database(serve, replica, tmp_path):
    router = serve(replica(), database=str(tmp_path / "reckon.db"))
    with contextlib.closing(sqlite3.connect(tmp_path / "reckon.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        for _ in range(5):
            assert router.send(chat()).status == 200
            time.sleep(0.1)
        eventually(lambda: router.metric("reckon_usage_waiting_requests") == 5)
    assert rows(router)[0]["requests"] == 5


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("no/folder/reckon.db", "in a folder that it may write to"),
        ("reckon.yaml", "not a database"),
        ("mysql://me:hunter2@127.0.0.1/reckon", "postgresql://"),
        ("postgresql://me:hunter2%zz@127.0.0.1:1/reckon", "%XX"),
        ("later.db", "upgrade Reckon"),
    ],
)
def test_a_database_that_cannot_be_used_stops_the_start(tmp_path, replica, location, words):
    with contextlib.closing(sqlite3.connect(tmp_path / "later.db")) as later:
        later.executescript("CREATE TABLE reckon_state (version, revision); INSERT INTO reckon_state VALUES (99, 0)")
    config = {"models": [{"replicas": [replica().url]}], "classifier": {"encoder": "off"}, "database": location}
    (tmp_path / "reckon.yaml").write_text(json.dumps(config))
    done = run("serve", "--config", tmp_path / "reckon.yaml", "--listen", 0, "--admin", 0)
    assert (done.returncode, words in done.stderr, "hunter2" in done.stderr) == (1, True, False), done.stderr


def test_a_database_of_the_first_version_opens_whole(serve, replica, tmp_path):
    (tmp_path / "reckon.db").write_bytes(lzma.decompress((ROOT / "tests/released/database-1.db.xz").read_bytes()))
    router = serve(replica(), database=str(tmp_path / "reckon.db"), secret=SECRET)
    [key] = router.api("keys").json()["keys"]
    assert (key["tenant"], key["limits"], key["budget"]["tokens"]) == ("acme", {"concurrency": 4}, 5000)
    [row] = rows(router, "by=key")
    assert (row["key_name"], row["input_tokens"], row["cost"]) == ("laptop", 1000, 0.000184)
    assert ask(router, {"key": "rk-cf436fbc2e2f79302bcb16113749386e54e503d6489bc8b0"}).status == 200


def test_a_past_request_is_explained_by_the_router_or_from_its_log(serve, replica):
    failing, sound = replica(), replica()
    failing.behaviour = lambda call: call.reply({}, 500)
    router = serve(failing, sound, scheduling={"policy": "round-robin"})
    name = router.send(chat(PROOF)).headers["x-request-id"]
    router.send(chat())
    router.audit(2)
    sources = [["--admin", router.admin_port], ["--config", router.config_path], ["--audit", router.audit_path]]
    [text] = {run("explain", "--request-id", name, *source).stdout for source in sources}
    for words in [
        "Thinking was on.",
        "points of accuracy",
        f"on {sound.url}, because it was next in turn",
        failing.url,
    ]:
        assert words in text
    unknown = run("explain", "--request-id", "other", *sources[0])
    assert (unknown.returncode, "not in the audit log" in unknown.stderr) == (1, True)
