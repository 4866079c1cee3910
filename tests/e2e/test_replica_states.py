"""Replicas that blink, restart or sleep, and the metrics and KV events of hybrid models and of SGLang."""

import pytest
from harness import MODEL, chat, eventually
from test_scheduling import Publisher, where

QUICK = {"health": {"interval": "20ms"}, "scheduling": {"poll": "20ms"}}


def metrics(started=None, prompt_tokens=0, sleep="awake", occupancy=0):
    lines = [f"vllm:kv_cache_usage_perc {occupancy}", f'vllm:prompt_tokens_total{{engine="0"}} {prompt_tokens}']
    lines += [f"process_start_time_seconds {started}"] if started else []
    for state in ("awake", "weights_offloaded", "discard_all"):
        lines.append(f'vllm:engine_sleep_state{{engine="0",sleep_state="{state}"}} {float(state == sleep)}')
    return "\n".join(lines).encode() + b"\n"


def row(router, one):
    return next(row for row in router.api("fleet").json()["replicas"] if row["url"] == one.url)


def publish(router, one, **fields):
    """Returns once the router has read these metrics."""
    occupancy = 0.125 if row(router, one).get("occupancy") == 0.25 else 0.25
    one.pages["/metrics"] = metrics(occupancy=occupancy, **fields)
    eventually(lambda: row(router, one).get("occupancy") == occupancy)


def go_down(router, one):
    one.kill()
    eventually(lambda: row(router, one)["state"] == "down")


def blink(one, page):
    """Hangs up on everything until a reading of the metrics has failed, and then has this page of them."""
    answer, missed = one._answer, []

    def hang_up(call):
        missed.extend([call] if call.target == "/metrics" and call.earlier_on_connection == 0 else [])
        call.hang_up()

    one._answer = hang_up
    eventually(lambda: missed)
    one.pages["/metrics"], one._answer = page, answer


def come_back(router, one):
    one.start()
    eventually(lambda: row(router, one)["state"] == "up")


@pytest.mark.parametrize("has_metrics", [False, True])
def test_conversations_return_after_refused_connections(serve, replica, has_metrics):
    replicas = [replica() for _ in range(4)]
    for one in replicas if has_metrics else []:
        one.pages["/metrics"] = metrics(started=1.8e9, prompt_tokens=500)
    router = serve(*replicas, **QUICK)
    openings = [chat(f"Reader {n}. " + "A long question. " * 200) for n in range(16)]
    homes = [where(router, replicas, body) for body in openings]
    indexed = row(router, replicas[0])["cached_tokens"]
    go_down(router, replicas[0])
    come_back(router, replicas[0])
    assert row(router, replicas[0])["cached_tokens"] == indexed > 0
    for body in openings:
        body["messages"] += [{"role": "assistant", "content": "An answer."}, {"role": "user", "content": "And then?"}]
    assert [where(router, replicas, body) for body in openings] == homes


@pytest.mark.parametrize(
    ("before", "after"),
    [({"started": 1.8e9}, {"started": 1.8e9 + 60}), ({"prompt_tokens": 500}, {"prompt_tokens": 0})],
    ids=["start time", "counter"],
)
def test_a_restart_empties_the_index(serve, replica, before, after):
    one = replica()
    one.pages["/metrics"] = metrics(**before)
    router = serve(one, **QUICK)
    router.send(chat("A long question. " * 200))
    assert row(router, one)["cached_tokens"] > 0
    blink(one, metrics(**after))
    eventually(lambda: row(router, one)["cached_tokens"] == 0)


def test_servers_that_answer_in_turn_at_one_address_are_no_restart(serve, replica):
    one, younger, older = replica(), {"started": 1.8e9, "prompt_tokens": 5}, {"started": 1.7e9, "prompt_tokens": 900}
    one.pages["/metrics"] = metrics(**younger)
    router = serve(one, **QUICK)
    router.send(chat("A long question. " * 200))
    for server in (older, younger, older):
        publish(router, one, **server)
    assert row(router, one)["cached_tokens"] > 0


@pytest.mark.parametrize(("sleep", "keeps_cache"), [("weights_offloaded", False), ("discard_all", False), ("", True)])
def test_a_sleeping_replica_gets_nothing_until_it_wakes(serve, replica, sleep, keeps_cache):
    sleeper, other = replica(), replica()
    sleeper.pages["/metrics"] = metrics()
    router = serve(sleeper, other, **QUICK)
    for n in range(4):
        router.send(chat(f"Reader {n}. " + "A long question. " * 200))
    assert row(router, sleeper)["cached_tokens"] > 0
    sleeper.calls.clear()
    publish(router, sleeper, sleep=sleep)
    assert (row(router, sleeper)["state"], router.metric("reckon_replica_up")) == ("asleep", 1)
    assert {router.send(chat(f"Question {n}")).status for n in range(8)} == {200}
    go_down(router, other)
    assert router.send(chat()).status in (502, 503) and not sleeper.calls
    publish(router, sleeper)
    assert (row(router, sleeper)["cached_tokens"] > 0) == keeps_cache
    assert router.send(chat()).status == 200 and sleeper.calls


@pytest.mark.parametrize("avoids", [True, False])
def test_a_replica_that_sleeps_from_the_start(serve, replica, avoids):
    sleeper = replica()
    sleeper.pages["/metrics"] = metrics(sleep="weights_offloaded")
    router = serve(sleeper, replica(), scheduling={"policy": "round-robin"}, health={"avoid_sleeping": avoids})
    for _ in range(4):
        router.send(chat())
    assert len(sleeper.calls) == (0 if avoids else 2)


def test_sglangs_load_by_priority_is_counted_once(serve, replica):
    lighter, heavier = replica(), replica()
    lighter.pages["/metrics"] = "".join(
        f'sglang:{name}{{model_name="{MODEL}",priority="{priority}"}} {count}\n'
        for name in ("num_running_reqs", "num_queue_reqs")
        for priority, count in [("", 15), ("0", 10), ("5", 5)]
    ).encode()
    heavier.pages["/metrics"] = b"sglang:num_running_reqs 35\n"
    router = serve(lighter, heavier, scheduling={"policy": "least-load"})
    eventually(lambda: all("occupancy" in row(router, one) for one in (lighter, heavier)))
    router.send(chat())
    assert (len(lighter.calls), len(heavier.calls)) == (1, 0)


@pytest.mark.parametrize(("stated", "size"), [("23296", 23296), ("None", 64000)])
def test_the_stated_size_of_a_cache_is_preferred(serve, replica, stated, size):
    one = replica()
    labels = f'block_size="32",kv_cache_size_tokens="{stated}",num_gpu_blocks="2000"'
    one.pages["/metrics"] = f"vllm:cache_config_info{{{labels}}} 1.0\n".encode()
    router = serve(one)
    eventually(lambda: "occupancy" in row(router, one))
    assert row(router, one)["cache_size"] == size


@pytest.mark.parametrize("as_maps", [True, False])
@pytest.mark.parametrize("kind", ["full_attention", "mla_attention"])
def test_a_hybrid_models_full_attention_group_is_followed(serve, replica, request, kind, as_maps):
    one = replica()
    events = Publisher(one)
    request.addfinalizer(lambda: events.context.destroy(0))
    body = chat(" ".join(f"word{n}" for n in range(400)))

    def shaped(**fields):
        return fields if as_maps else list(fields.values())

    def stored(group, spec, hashes):
        blocks = {"block_hashes": list(hashes), "parent_block_hash": None, "token_ids": events.tokens(body)}
        rest = {"block_size": 4, "lora_id": None, "medium": "GPU", "lora_name": None, "extra_keys": None}
        return shaped(type="BlockStored", **blocks, **rest, group_idx=group, kv_cache_spec_kind=spec)

    def removed(group, hashes):
        return shaped(type="BlockRemoved", block_hashes=list(hashes), medium="GPU", group_idx=group)

    events.send(stored(0, "sliding_window", range(96, 100)), stored(1, kind, range(100)), lost=True)
    router = serve(one)
    events.answer_replay()
    assert events.live.poll(20_000)
    eventually(lambda: router.metric("reckon_kv_events_total", result="applied"))
    router.send(body)
    eventually(lambda: router.metric("reckon_replica_kv_events"))
    whole = row(router, one)["cached_tokens"]
    events.send(removed(0, range(100)), removed(1, range(50, 100)))
    eventually(lambda: row(router, one)["cached_tokens"] == whole // 2)
    assert router.metric("reckon_kv_events_total", result="unplaced") == 0


def test_a_replayed_clearing_does_not_empty_the_index_again(serve, replica, request):
    one = replica()
    one.pages["/metrics"] = metrics()
    events = Publisher(one)
    request.addfinalizer(lambda: events.context.destroy(0))
    body = chat(" ".join(f"word{n}" for n in range(400)))
    events.send(["AllBlocksCleared"], events.stored(body, 0), lost=True)
    router = serve(one, **QUICK)
    events.answer_replay()
    eventually(lambda: router.metric("reckon_kv_events_total", result="applied") == 2)
    router.send(body)
    blink(one, metrics())
    events.answer_replay()
    eventually(lambda: router.metric("reckon_kv_events_total", result="applied") == 4)
    assert row(router, one)["cached_tokens"] > 0
