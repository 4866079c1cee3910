"""Routers that share a secret, and routers that share a real Redis too."""

import itertools
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_replica import behave
from harness import MODEL, RECKON, chat, eventually, free_ports, key_of, read_until, tenants
from thinking_replica import WARM_UP, await_comparisons, easy, send_all, thinking

A = key_of("a")


class Store:
    def __init__(self):
        self.port = free_ports(1)[0]
        self.settings = {"address": f"127.0.0.1:{self.port}", "password": "a password"}
        self.start()

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--requirepass", "a password"]
        self.process = subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL)

    def keys(self, pattern):
        command = ["redis-cli", "-p", str(self.port), "-a", "a password", "--no-auth-warning", "keys", pattern]
        return subprocess.run(command, capture_output=True, check=True).stdout.split()

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def store():
    made = Store()
    yield made
    made.kill()


def await_store(routers, up):
    eventually(lambda: all(router.metric("reckon_valkey_up") == up for router in routers))


def await_news(*routers):
    """Until an order of each has reached all, by which time they have heard the rest of what it had to say."""
    replica = routers[0].api("fleet").json()["replicas"][-1]["url"]
    for router, (action, state) in itertools.product(routers, [("drain", "drained"), ("restore", "up")]):
        router.api(action, replica)
        eventually(lambda: all(states(one)[replica] == state for one in routers))  # noqa: B023


def states(router):
    return {row["url"]: row["state"] for row in router.api("fleet").json()["replicas"]}


def test_routers_agree_on_new_prefixes_without_talking(serve, replica):
    replicas = [replica() for _ in range(4)]
    routers = [serve(*order, scheduling={"routers": 2}, **tenants("a")) for order in (replicas, replicas[::-1])]
    for number, router in itertools.product(range(40), routers):
        router.send(chat(f"Tell me about the number {number}."), headers=A)
    first, second = ([record["replica"] for record in router.audit(40)] for router in routers)
    assert sum(a == b for a, b in zip(first, second, strict=True)) >= 38 and len(set(first)) == 4


@pytest.mark.threads
def test_a_quota_holds_across_three_routers(serve, replica, store):
    backend = replica()
    settings = tenants(a={"limits": {"requests_per_minute": 100}})
    routers = [serve(backend, valkey=store.settings, **settings) for _ in range(3)]
    await_news(*routers)
    start = time.monotonic()
    with ThreadPoolExecutor(3) as pool:
        statuses = list(pool.map(lambda n: routers[n % 3].send(chat(), headers=A).status, range(240)))
    refilled = (time.monotonic() - start) * 100 / 60
    assert 90 <= statuses.count(200) <= 110 + refilled and set(statuses) == {200, 429}
    late = serve(backend, valkey=store.settings, **settings)
    assert [late.send(chat(), headers=A).status for _ in range(60)].count(429) > 0


def test_open_requests_count_everywhere_until_their_router_dies(serve, replica, store):
    backend = replica()
    backend.behaviour = lambda call: (
        (call.begin_stream(), call.chunk(b"data: 1\n\n"), call.await_close())
        if call.json().get("stream")
        else behave(call)
    )
    settings = tenants("b", a={"limits": {"concurrency": 1}})
    doomed, other = (serve(backend, valkey=store.settings, **settings) for _ in range(2))
    with doomed.begin(chat(stream=True), headers=A) as stream:
        read_until(stream, b"data: 1")
        eventually(lambda: other.send(chat(), headers=A).status == 429)
        doomed.kill()
    assert other.send(chat(), headers=key_of("b")).status == 200
    eventually(lambda: other.send(chat(), headers=A).status == 200)


@pytest.mark.threads
def test_orders_spread_and_catch_up_after_an_outage(serve, replica, store):
    bad, good = replica(), replica()
    rollouts = [{"name": "hashing", "policy": "prefix-hash", "weight": 0.5}]
    settings = {
        "valkey": store.settings,
        "rollouts": rollouts,
        **tenants("a", b={"limits": {"requests_per_minute": 10}}),
    }
    first, second = routers = [serve(bad, good, **settings) for _ in range(2)]

    def salt(router):
        assert router.send(chat(), headers=A).status == 200
        return good.calls[-1].json()["cache_salt"]

    first.api("quarantine", bad.url)
    eventually(lambda: states(second)[bad.url] == "quarantined")
    old = salt(second)
    store.kill()
    await_store(routers, 0)
    eventually(lambda: "not shared until Valkey is back" in first.log())
    first.api("forget", "a")
    second.api("rollback", "hashing")
    assert salt(second) == old != salt(first)
    assert [first.send(chat(), headers=key_of("b")).status for _ in range(11)] == [200] * 10 + [429]
    store.start()
    eventually(lambda: salt(second) == salt(first) != old)
    eventually(lambda: first.api("rollouts").json()["rollouts"][0]["weight"] == 0)
    await_news(*routers)
    assert [second.send(chat(), headers=key_of("b")).status for _ in range(8)].count(429) > 0
    assert states(serve(bad, good, **settings))[bad.url] == "quarantined"


def test_no_request_waits_for_a_store_that_hangs(serve, replica, store):
    router = serve(replica(), valkey=store.settings, **tenants(a={"limits": {"requests_per_minute": 1000}}))
    await_store([router], 1)
    store.process.send_signal(signal.SIGSTOP)
    assert {router.send(chat(), headers=A).status for _ in range(50)} == {200}
    await_store([router], 0)
    store.process.send_signal(signal.SIGCONT)
    await_store([router], 1)


def test_a_wrong_password_is_said_and_costs_no_request(serve, replica, store):
    await_store([serve(replica(), valkey=store.settings)], 1)
    router = serve(replica(), valkey={**store.settings, "password": "another"})
    assert router.send(chat()).status == 200
    assert "WRONGPASS" in router.log() and "another" not in router.log()


def test_a_stored_response_is_fetched_without_a_search(serve, replica, store):
    replicas = [replica() for _ in range(4)]
    first, second = routers = [serve(*replicas, valkey=store.settings, **tenants("a")) for _ in range(2)]
    names = [first.send({"input": f"Hello {n}"}, "/v1/responses", headers=A).json()["id"] for n in range(8)]
    await_news(*routers)
    assert {second.send(path=f"/v1/responses/{name}", method="GET", headers=A).status for name in names} == {200}
    assert {record["attempts"] for record in second.audit(8) if "attempts" in record} == {1}


def hit_rate(routers, seed):
    """Of conversations whose turns a balancer deals out at random, as the replicas report it."""
    totals, lock = [0, 0], threading.Lock()

    def converse(number):
        chance = random.Random(number)
        messages = [{"role": "system", "content": f"Desk {seed}.{number % 3}. " + "Be exact. " * 200}]
        for turn in range(5):
            messages.append({"role": "user", "content": f"Part {turn} of report {seed}.{number}. " * 120})
            usage = chance.choice(routers).send({"messages": messages, "max_tokens": 4}).json()["usage"]
            messages.append({"role": "assistant", "content": "Noted."})
            with lock:
                totals[0] += usage["prompt_tokens_details"]["cached_tokens"]
                totals[1] += usage["prompt_tokens"]

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(converse, range(36)))
    return totals[0] / totals[1]


@pytest.mark.numeric
def test_three_routers_keep_the_hit_rate_of_one(serve, store):
    fleet = subprocess.Popen([RECKON, "simulate", "--serve", "--replicas", "4"], stdout=subprocess.PIPE, text=True)
    try:
        models = [{"replicas": [fleet.stdout.readline().strip() for _ in range(4)]}]
        one = hit_rate([serve(models=models)], 1)
        three = hit_rate([serve(models=models, valkey=store.settings) for _ in range(3)], 2)
        apart = hit_rate([serve(models=models, scheduling={"routers": 3}) for _ in range(3)], 3)
        print(f"hit rate: one router {one:.3f}, three {three:.3f}, three without Valkey {apart:.3f}")
        assert min(three, apart) > one - 0.02 > 0.6
    finally:
        fleet.kill()
        fleet.wait()


@pytest.mark.threads
def test_a_router_learns_from_the_comparisons_of_another_of_the_same_tenant_only(serve, replica, store):
    backend = thinking(replica())
    settings = {"reasoning": {"max_loss": 2}, "valkey": store.settings, **tenants("a", "b")}
    teacher, learner = (serve(backend, **settings) for _ in range(2))
    await_store([teacher, learner], 1)
    send_all(teacher, map(easy, range(WARM_UP + 10)), headers=A)
    await_comparisons(learner, WARM_UP, "a")
    assert learner.send(easy(1), headers=A).headers["x-reckon-why"] != "warming_up"
    assert learner.send(easy(1), headers=key_of("b")).headers["x-reckon-why"] == "warming_up"
    command = ["redis-cli", "-p", str(store.port), "-a", "a password", "XRANGE", "reckon:1:comparisons", "-", "+"]
    stored = subprocess.run(command, capture_output=True, check=True).stdout
    assert stored.count(MODEL.encode()) >= WARM_UP and b"colour" not in stored
