"""Data-parallel ranks behind one address."""

import contextlib

import pytest
from fake_replica import behave
from harness import chat, eventually, key_of, tenants
from test_scheduling import Publisher

pytestmark = pytest.mark.both_shells

HEADER = "x-data-parallel-rank"
METRICS = {
    "vllm": 'vllm:num_requests_running{{engine="{}",model_name="m"}} 0\n',
    "sglang": 'sglang:num_running_reqs{{dp_rank="{}",tp_rank="0"}} 0\n',
}


def with_ranks(server, labels, kind="vllm"):
    server.pages["/metrics"] = "".join(map(METRICS[kind].format, labels)).encode()
    return server


def turn(reader, count):
    texts = [f"Reader {reader} says {number}. " * 200 for number in range(2 * count + 1)]
    return chat(messages=[{"role": ["user", "assistant"][n % 2], "content": text} for n, text in enumerate(texts)])


@pytest.mark.parametrize(("kind", "labels"), [("vllm", range(4)), ("vllm", range(8, 12)), ("sglang", range(4))])
def test_conversations_spread_over_the_ranks_and_each_keeps_its_own(serve, replica, kind, labels):
    server = with_ranks(replica(), labels, kind)
    router = serve(server)
    for count in range(3):
        for reader in range(12):
            assert router.send(turn(reader, count)).status == 200
    ranks = [call.headers.get_all(HEADER) for call in server.calls]
    assert ranks == ranks[:12] * 3
    assert {rank for [rank] in ranks} == set("0123")
    assert sorted(record["rank"] for record in router.audit(36)) == sorted(int(rank) for [rank] in ranks)
    [shown] = router.api("fleet").json()["replicas"]
    assert shown["cached_tokens"] == sum(rank["cached_tokens"] for rank in shown["ranks"]) > 0
    assert router.metric("reckon_replica_ranks") == 4


def test_a_lone_rank_gets_no_header_whatever_its_label(serve, replica):
    server = with_ranks(replica(), [5])
    serve(server).send(chat())
    assert server.calls[0].headers[HEADER] is None


def test_a_client_chooses_a_rank_only_where_there_are_no_tenants(serve, replica):
    server = with_ranks(replica(), range(2))
    serve(server).send(chat(), headers={HEADER: "7"})
    serve(server, **tenants("a")).send(chat(), headers={HEADER: "7", **key_of("a")})
    assert server.calls[0].headers.get_all(HEADER) == ["7"]
    assert server.calls[1].headers.get_all(HEADER) in (["0"], ["1"])


def test_a_drain_takes_every_rank_out(serve, replica):
    drained, other = with_ranks(replica(), range(4)), replica()
    router = serve(drained, other)
    router.api("drain", drained.url)
    assert [router.send(turn(reader, 0)).status for reader in range(6)] == [200] * 6
    assert not drained.calls


def test_a_server_that_has_lost_ranks_fails_no_request(serve, replica):
    server = with_ranks(replica(), range(4))
    refusal = {"error": {"message": "data_parallel_rank 3 is out of range [0, 1).", "code": 400}}
    server.behaviour = lambda call: call.reply(refusal, 400) if int(call.headers.get(HEADER, 0)) else behave(call)
    router = serve(server)
    assert [router.send(turn(reader, 0)).status for reader in range(8)] == [200] * 8
    assert router.metric("reckon_retries_total", cause="rank") > 0
    with_ranks(server, [0])
    eventually(lambda: router.metric("reckon_replica_ranks") == 1)


@pytest.mark.http_only
def test_each_rank_has_its_own_kv_events(serve, replica):
    server = with_ranks(replica(), [2, 3])
    with contextlib.ExitStack() as stack:
        publishers, sources = [], {}
        for label in "23":
            publishers.append(Publisher(server))
            stack.callback(publishers[-1].context.destroy, 0)
            sources[label] = server.pages["/kv_event_sources"]["0"]
        server.pages["/kv_event_sources"] = sources
        router = serve(server)
        for publisher in publishers:
            publisher.answer_replay()
            assert publisher.live.poll(20_000)
        for reader in range(6):
            router.send(turn(reader, 0))

        def cached():
            return [rank["cached_tokens"] > 0 for rank in router.api("fleet").json()["replicas"][0]["ranks"]]

        assert cached() == [True, True]
        publishers[1].send(["AllBlocksCleared"])
        eventually(lambda: cached() == [True, False])
