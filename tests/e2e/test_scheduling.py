import collections
import json
import signal
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest
import zmq
from fake_replica import behave
from harness import MODEL, chat, eventually, run

SYSTEM = {"role": "system", "content": "You are the assistant of a large library. " * 200}
ROUTES = {"/v1/chat/completions": "messages", "/v1/responses": "input", "/v1/messages": "messages"}


def where(router, replicas, body, *arguments, **options):
    marker = json.dumps(body.get("messages") or body.get("input")).encode()
    assert router.send(body, *arguments, **options).status == 200
    return max((call.number, index) for index, one in enumerate(replicas) for call in one.calls if marker in call.body)[
        1
    ]


def converse(router, replicas, number, opening=(), path="/v1/chat/completions", **options):
    messages, places = list(opening), []
    for turn in range(5):
        messages.append({"role": "user", "content": f"Question {turn} of reader {number}."})
        places.append(where(router, replicas, {ROUTES[path]: messages}, path, **options))
        messages.append({"role": "assistant", "content": "An answer."})
    return places


@pytest.mark.threads
@pytest.mark.parametrize("workers", [1, 8])
@pytest.mark.parametrize(
    ("opening", "path"), [([], "/v1/messages"), ([], "/v1/responses"), ([SYSTEM], "/v1/chat/completions")]
)
def test_conversations_stay_and_the_load_spreads(serve, replica, workers, opening, path):
    replicas = [replica() for _ in range(4)]
    router = serve(*replicas)
    with ThreadPoolExecutor(workers) as pool:
        places = list(pool.map(lambda number: converse(router, replicas, number, opening, path), range(20)))
    assert sum(place == own[0] for own in places for place in own[1:]) >= 0.9 * 80
    assert max(len(one.calls) for one in replicas) <= 45
    assert router.metric("reckon_picks_total", picked_by="cache") >= 70
    assert 1 <= router.metric("reckon_replica_skew") <= 1.8


@pytest.mark.parametrize("opening", [[], [SYSTEM]])
def test_the_first_replica_to_prove_fast_does_not_get_everything(serve, replica, opening):
    replicas = [replica() for _ in range(4)]
    router = serve(*replicas)
    for number in range(80):
        question = {"role": "user", "content": f"Question {number}. " + "Some more words. " * 80}
        router.send({"messages": [*opening, question], "stream": True})
    assert max(len(one.calls) for one in replicas) <= 0.45 * 80


@pytest.mark.parametrize("stream", [False, True])
def test_each_of_many_system_prompts_keeps_to_a_replica(serve, replica, stream):
    replicas = [replica() for _ in range(4)]
    router = serve(*replicas)
    homes = collections.defaultdict(set)
    for number in range(96):
        system = {**SYSTEM, "content": f"Shop {number % 8}. {SYSTEM['content']}"}
        body = {"messages": [system, *chat(f"Item {number}?")["messages"]], "stream": stream}
        homes[number % 8].add(where(router, replicas, body))
    assert [len(places) for places in homes.values()] == [1] * 8
    assert len(set.union(*homes.values())) == 4


def test_the_policy_changes_with_a_reload_and_back(serve, replica):
    replicas = [replica() for _ in range(3)]
    router = serve(*replicas)
    for count, (policy, expected) in enumerate([("round-robin", 3), ("session", 1), ("auto", 1)], 1):
        router.write_config({**router.config, "scheduling": {"policy": policy}})
        router.process.send_signal(signal.SIGHUP)
        eventually(lambda count=count: router.metric("reckon_config_reloads_total", result="ok") == count)
        assert (
            len({where(router, replicas, chat(f"{policy} {n}"), headers={"X-Session-ID": policy}) for n in range(6)})
            == expected
        )


def test_metrics_steer_requests_to_room_and_to_a_loaded_adapter(serve, replica):
    replicas = [replica() for _ in range(3)]
    for one in replicas:
        one.listing.append({"id": "lora", "parent": MODEL})
    replicas[0].pages["/metrics"] = b'sglang:num_queue_reqs{a="b"} 40.0\n'
    replicas[2].pages["/metrics"] = b'vllm:lora_requests_info{running_lora_adapters="x,lora"} 1.7e9\n'
    router = serve(models=[{"replicas": [one.url for one in replicas]}])
    eventually(lambda: sum("occupancy" in row for row in router.api("fleet").json()["replicas"]) == 2)
    assert {where(router, replicas, chat(f"a{n}", model=MODEL)) for n in range(8)} == {1, 2}
    assert {where(router, replicas, chat(f"b{n}", model="lora")) for n in range(8)} == {2}


def test_a_saturated_fleet_makes_thinking_dearer(serve, replica):
    one, release = replica(), threading.Event()
    one.behaviour = lambda call: (release.wait(30), behave(call))
    router = serve(one, reasoning={"saturation_factor": 3}, scheduling={"max_in_flight": 1})
    with router.begin(chat()), router.begin(chat()) if eventually(lambda: one.calls) else None:
        eventually(lambda: router.metric("reckon_queued_requests"))
        release.set()
        records = router.audit(2)
    assert sorted((record["price"], record.get("price_factor")) for record in records) == [(6, None), (18, 3)]


class Publisher:
    """A replica's KV events, with a word for a token and four to a block."""

    def __init__(self, one):
        self.context, self.batches, self.one = zmq.Context(), [], one
        self.live, self.replay = self.context.socket(zmq.XPUB), self.context.socket(zmq.ROUTER)
        ports = [socket.bind_to_random_port("tcp://127.0.0.1") for socket in (self.live, self.replay)]
        one.pages["/kv_event_sources"] = {
            "0": {"endpoint": f"tcp://*:{ports[0]}", "replay_endpoint": f"tcp://*:{ports[1]}"}
        }
        one.behaviour = lambda c: c.reply({"tokens": self.tokens(c.json())}) if c.target == "/tokenize" else behave(c)

    @staticmethod
    def tokens(body):
        return [zlib.crc32(word.encode()) % 50_000 for word in body["messages"][0]["content"].split()]

    def stored(self, body, first_hash):
        tokens = self.tokens(body)
        return ["BlockStored", list(range(first_hash, first_hash + len(tokens) // 4)), None, tokens, 4]

    def send(self, *events, lost=False, payload=None):
        self.batches.append([len(self.batches).to_bytes(8, "big"), payload or msgpack.packb([1.5, events])])
        if not lost:
            self.live.send_multipart([b"kv", *self.batches[-1]])

    def answer_replay(self):
        assert self.replay.poll(20_000)
        client, _, start = self.replay.recv_multipart()
        for frames in [*self.batches[int.from_bytes(start, "big") :], [b"\xff" * 8, b""]]:
            self.replay.send_multipart([client, b"", b"kv", *frames])


@pytest.mark.threads
def test_kv_events_say_what_is_really_cached(serve, replica, request):
    one = replica()
    events = Publisher(one)
    request.addfinalizer(lambda: events.context.destroy(0))
    body = chat(" ".join(f"word{n}" for n in range(400)))
    events.send(events.stored(body, 0), lost=True)
    router = serve(one)
    events.answer_replay()
    assert events.live.poll(20_000)

    def count(result):
        return router.metric("reckon_kv_events_total", result=result)

    def indexed():
        return router.metric("reckon_replica_indexed_tokens")

    eventually(lambda: count("applied") == 1)
    router.send(body)
    eventually(lambda: router.metric("reckon_replica_kv_events"))
    whole = indexed()
    events.send(["BlockRemoved", list(range(50, 100))], lost=True)
    events.send(["Unknown"])
    events.answer_replay()
    eventually(lambda: indexed() == whole // 2)

    events.send(payload=b"\x93\xff")
    eventually(lambda: count("malformed") == 1 and not router.metric("reckon_replica_kv_events"))
    assert router.send(body).status == 200

    events.batches.clear()
    events.send(events.stored(chat("a b c d"), 0))
    eventually(lambda: count("restarted") == 1 and indexed() == 0)


def test_simulate_is_repeatable_and_names_a_bad_row(tmp_path):
    rows = [
        {
            "timestamp": 100 * n,
            "input_length": 9000,
            "output_length": 40,
            "hash_ids": [n % 29 * 100 + i for i in range(18)],
        }
        for n in range(400)
    ]
    trace = tmp_path / "trace.jsonl"
    trace.write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = ["simulate", trace, "--policy", "auto,round-robin", "--json"]
    ours, blind = json.loads(run(*command).stdout)["rows"]
    assert ours["hit_rate"] > 0.9 > blind["hit_rate"]
    assert run(*command, "--threads", 1).stdout == run(*command).stdout
    assert abs(ours["predicted"] - ours["hit_rate"]) < 0.05 and "preempted" in run(*command[:-1]).stdout
    for row in [
        {"timestamp": 0},
        {**rows[0], "timestamp": float("inf")},
        {"block_size": 64, "requests": [{"in": "x"}]},
    ]:
        trace.write_text(json.dumps(row))
        assert "line 1" in run(*command).stderr
