"""Prefill and decode on separate replicas, by vLLM's protocol and by SGLang's."""

import json
import threading
from types import SimpleNamespace

import pytest
from fake_replica import behave, event, prepare_answer
from harness import MODEL, chat, eventually, key_of, run, tenants
from test_ranks import HEADER, with_ranks

pytestmark = pytest.mark.both_shells

LONG = "A long document that no replica has cached. " * 1000
TICKET = {"do_remote_prefill": True, "remote_host": "secret-host", "remote_prefill_cached_tokens": 3, "new": [[1]]}
BODIES = {
    "/v1/chat/completions": chat(LONG, max_completion_tokens=50, min_tokens=5, stream=True),
    "/v1/completions": {"prompt": LONG, "stream": True, "stream_options": {"include_usage": True}},
    "/v1/responses": {"input": LONG, "max_output_tokens": 50},
    "/v1/messages": chat(LONG, max_tokens=5000, thinking={"type": "enabled", "budget_tokens": 2000}),
}


def giving(ticket, **usage):
    def behaviour(call):
        whole = prepare_answer(call)[0]
        call.reply(whole | {"kv_transfer_params": ticket, "usage": whole["usage"] | usage})

    return behaviour


def failing(status):
    return lambda call: call.reply({"error": {"message": f"bad input {call.body[-300:]}"}}, status)


@pytest.fixture
def split(serve, replica):
    def start(prefills=1, decodes=1, server="vllm", model=None, prepare=lambda one: one, **config):
        fleet = SimpleNamespace(p=[prepare(replica()) for _ in range(prefills)], d=[replica() for _ in range(decodes)])
        for one in fleet.p if server == "vllm" else []:
            one.behaviour = giving(TICKET)
        urls = {"replicas": [one.url for one in fleet.d], "prefill": [one.url for one in fleet.p]}
        models = [{"name": MODEL, "server": server, **urls, **(model or {})}, *config.pop("others", [])]
        fleet.router = serve(models=models, **config)
        fleet.result = lambda: fleet.router.audit(1)[-1]["prefill"]
        return fleet

    return start


@pytest.mark.parametrize("path", BODIES)
def test_the_ticket_goes_unchanged_from_one_to_the_other(split, path):
    fleet = split(**tenants("a"))
    reply = fleet.router.send(BODIES[path], path, headers=key_of("a"))
    [first], [second] = ([call.json() for call in one.calls] for one in (fleet.p[0], fleet.d[0]))
    assert reply.status == 200 and b"secret-host" not in reply.body
    assert (first["stream"], first["kv_transfer_params"]["do_remote_decode"]) == (False, True)
    assert {value for key, value in first.items() if key.startswith("max_")} == {1}
    assert not {"min_tokens", "stream_options", "thinking", "request_id"} & set(first)
    assert second["kv_transfer_params"] == TICKET
    assert all(second[key] == value for key, value in BODIES[path].items() if key != "model")
    for key in ["cache_salt", "chat_template_kwargs", "model"]:
        assert first.get(key) == second.get(key)
    [record] = fleet.router.audit(1)
    assert [call["purpose"] for call in record["calls"]] == ["answer", "prefill"]
    assert (record["replica"], record["attempts"], record["prefill"]) == (fleet.d[0].url, 1, "split")
    assert fleet.router.metric("reckon_retries_total") == 0


def test_only_a_prompt_with_much_that_is_uncached_is_split(split):
    fleet = split()
    later = chat(
        messages=[*chat(LONG)["messages"], {"role": "assistant", "content": "Yes?"}, *chat("Go on.")["messages"]]
    )
    for body in [chat(), chat(LONG), later]:
        fleet.router.send(body | {"reasoning_effort": "low"})
    assert ["kv_transfer_params" in call.json() for call in fleet.d[0].calls] == [False, True, False]
    assert fleet.router.metric("reckon_prefills_total", result="not_split") == 2


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/chat/completions", chat(LONG, n=2)),
        ("/v1/completions", {"prompt": [LONG, LONG]}),
        ("/v1/responses", {"input": LONG, "background": True}),
        ("/v1/messages/count_tokens", chat(LONG)),
        ("/v1/embeddings", {"input": LONG}),
    ],
)
def test_what_a_ticket_cannot_serve_goes_to_the_decode_replica_alone(split, path, body):
    fleet = split()
    assert fleet.router.send(body, path).status == 200
    assert not fleet.p[0].calls


def test_a_client_can_neither_supply_a_ticket_nor_see_one(split):
    fleet = split()
    own = {"kv_transfer_params": {"remote_host": "mine"}}
    fleet.d[0].behaviour = giving(TICKET)
    for text in ["Hello!", LONG]:
        reply = fleet.router.send(chat(text, **own, vllm_xargs=own))
        assert reply.json()["kv_transfer_params"] is None
    assert not any(b"mine" in call.body for call in fleet.p[0].calls + fleet.d[0].calls)
    fleet.d[0].behaviour = lambda call: call.stream([event({"kv_transfer_params": TICKET}), event("[DONE]")])
    if not fleet.router.ext_proc_port:
        assert b"secret-host" not in fleet.router.send(chat(stream=True)).body


def test_a_prefill_replicas_4xx_is_passed_on(split):
    fleet = split()
    fleet.p[0].behaviour = failing(400)
    assert fleet.router.send(chat(LONG)).status == 400
    assert not fleet.d[0].calls


def test_another_prefill_replica_is_tried_and_then_the_decode_replica_alone(split):
    fleet = split(prefills=2)
    fleet.p[0].behaviour, fleet.p[1].behaviour = failing(500), lambda call: call.hang_up()
    assert fleet.router.send(chat(LONG)).status == 200
    assert all(one.calls for one in fleet.p) and "kv_transfer_params" not in fleet.d[0].calls[0].json()
    assert fleet.result() == "prefill_failed"


def test_with_every_prefill_replica_down_none_is_waited_for(split):
    fleet = split()
    fleet.p[0].kill()
    assert [fleet.router.send(chat(f"{n} {LONG}")).status for n in range(2)] == [200, 200]
    assert [record["prefill"] for record in fleet.router.audit(2)][-1] == "not_split"


@pytest.mark.parametrize("behaviour", [giving(None), behave], ids=["null", "absent"])
def test_without_a_ticket_the_decode_replica_serves_alone(split, behaviour):
    fleet = split()
    fleet.p[0].behaviour = behaviour
    assert fleet.router.send(chat(LONG)).status == 200
    assert "kv_transfer_params" not in fleet.d[0].calls[0].json() and fleet.result() == "no_ticket"


@pytest.mark.parametrize(("cached", "result"), [(3, "split"), (11, "split"), (0, "ticket_ignored")])
def test_a_decode_replica_without_a_connector_is_counted(split, cached, result):
    fleet = split()
    fleet.d[0].behaviour = giving(None, prompt_tokens_details={"cached_tokens": cached})
    fleet.router.send(chat(LONG))
    assert fleet.result() == result


def broken_pull(call):
    call.stream([event({"error": {"message": "the pull failed", "code": 500}}), event("[DONE]")])


@pytest.mark.http_only
@pytest.mark.parametrize("failure", [failing(500), failing(400), broken_pull], ids=["pull", "rejected", "in_stream"])
def test_a_ticket_is_spent_once_and_its_failure_ejects_nobody(split, failure):
    fleet = split(health={"failures": 1})
    fleet.d[0].behaviour = lambda call: (failure if "kv_transfer_params" in call.json() else behave)(call)
    reply = fleet.router.send(chat(LONG, stream=True))
    assert reply.status == 200 and b"secret-host" not in reply.body
    assert (len(fleet.p[0].calls), len(fleet.d[0].calls), fleet.result()) == (1, 2, "decode_failed")
    assert fleet.router.metric("reckon_replica_up") == 2


@pytest.mark.http_only
def test_the_decode_replica_is_chosen_first_so_that_no_ticket_waits_in_the_queue(split):
    fleet = split(scheduling={"max_in_flight": 1})
    fleet.d[0].behaviour = lambda call: call.await_close()
    with fleet.router.begin(chat()):
        eventually(lambda: fleet.d[0].calls)
        second = fleet.router.begin(chat(LONG))
        eventually(lambda: fleet.router.metric("reckon_queued_requests") == 1)
        assert not fleet.p[0].calls
    with second:
        eventually(lambda: len(fleet.d[0].calls) == 2)
    assert fleet.d[0].calls[1].json()["kv_transfer_params"] == TICKET


@pytest.mark.http_only
@pytest.mark.parametrize("side", "pd")
def test_a_client_that_leaves_closes_the_call_that_is_open(split, side):
    fleet = split()
    [one] = getattr(fleet, side)
    one.behaviour = lambda call: call.await_close()
    with fleet.router.begin(chat(LONG)):
        eventually(lambda: one.calls)
    assert one.closed_by_router.wait(10)
    assert fleet.router.audit(1)[0]["outcome"] == "client_left" and len(fleet.d[0].calls) == (side == "d")


def test_a_tenant_with_pools_uses_the_prefill_replicas_only_if_it_lists_them(split):
    fleet = split(**tenants(a={"pools": ["default"]}, b={"pools": ["default", "prefill"]}))
    for name, prefills in [("a", 0), ("b", 1)]:
        assert fleet.router.send(chat(LONG), headers=key_of(name)).status == 200
        assert len(fleet.p[0].calls) == prefills


def test_a_replica_cannot_have_both_roles(tmp_path):
    (tmp_path / "c.yaml").write_text("models: [{replicas: [h:1], prefill: [h:1]}]")
    assert "listed twice" in run("check", "--offline", "--config", tmp_path / "c.yaml").stderr


def pair_up(fleet):
    """As on SGLang, neither answers until the other has the request too."""
    rooms = {}

    def behaviour(call):
        rooms.setdefault(json.dumps(call.json()["bootstrap_room"]), threading.Barrier(2)).wait(20)
        behave(call)

    for one in fleet.p + fleet.d:
        one.behaviour = behaviour


@pytest.mark.parametrize("stream", [False, True])
def test_sglang_gets_one_body_on_both_at_once_however_short(split, stream):
    fleet = split(server="sglang", model={"bootstrap_port": 9001}, prepare=lambda p: with_ranks(p, range(3), "sglang"))
    pair_up(fleet)
    for number in range(4):
        assert fleet.router.send(chat(f"Hello {number}!", stream=stream, max_tokens=9, bootstrap_room=1)).status == 200
    for first, second in zip(fleet.p[0].calls, fleet.d[0].calls, strict=True):
        body, rank = first.json(), int(first.headers[HEADER])
        assert second.json() == body | {"disagg_prefill_dp_rank": rank}
        assert (body["bootstrap_host"], body["bootstrap_port"], body["max_tokens"]) == ("127.0.0.1", 9001, 9)
        assert body["bootstrap_room"] % 3 == rank and 1 < body["bootstrap_room"] < 2**63
    assert len({call.json()["bootstrap_room"] for call in fleet.p[0].calls}) == 4


def test_sglang_gets_a_room_for_each_prompt_of_a_batch(split):
    fleet = split(server="sglang")
    pair_up(fleet)
    assert fleet.router.send({"prompt": ["a", "b", "c"]}, "/v1/completions").status == 200
    body = fleet.d[0].calls[0].json()
    assert (len(set(body["bootstrap_room"])), body["bootstrap_port"]) == (3, [8998] * 3)


@pytest.mark.http_only
@pytest.mark.parametrize(("failed", "waiting"), ["pd", "dp"])
def test_when_one_of_sglangs_calls_fails_the_other_is_cancelled_and_both_go_again(split, failed, waiting):
    fleet = split(2, 2, "sglang", health={"failures": 1})

    def first_calls(side):
        return [call for one in getattr(fleet, side) for call in one.calls]

    def fail_once(call):
        eventually(lambda: first_calls(waiting))
        (failing(500) if len(first_calls(failed)) == 1 else behave)(call)

    for one in getattr(fleet, failed):
        one.behaviour = fail_once
    for one in getattr(fleet, waiting):
        one.behaviour = lambda call: call.await_close() if len(first_calls(waiting)) == 1 else behave(call)
    assert fleet.router.send(chat()).status == 200
    eventually(lambda: any(one.closed_by_router.is_set() for one in getattr(fleet, waiting)))
    assert len({call.json()["bootstrap_room"] for call in first_calls("d")}) == 2
    assert [fleet.router.metric("reckon_replica_up", replica=one.url) for one in getattr(fleet, waiting)] == [1, 1]


@pytest.mark.http_only
def test_without_a_prefill_replica_sglang_falls_back_and_never_decodes_alone(split, replica):
    other = replica("other")
    fleet = split(server="sglang", model={"fallback": "other"}, others=[{"name": "other", "replicas": [other.url]}])
    fleet.d[0].behaviour = lambda call: call.await_close()
    fleet.p[0].kill()
    for _ in range(2):
        assert fleet.router.send(chat()).headers["x-reckon-model"] == "other"
    assert all("bootstrap_room" in call.json() for call in fleet.d[0].calls)
    assert not any("bootstrap_room" in call.json() for call in other.calls)


def test_a_prefill_replica_alone_does_not_make_it_ready(split):
    fleet = split()
    fleet.router.api("drain", fleet.d[0].url)
    assert fleet.router.admin("/readyz").status == 503
