"""High, normal and low priority."""

import pytest
from fake_replica import behave
from harness import MODEL, PROOF, chat, eventually, key_of, read_reply, tenants

TENANTS = tenants("normal", high={"priority": "High"}, low={"priority": "low"})


@pytest.mark.both_shells
def test_a_client_may_lower_its_priority_and_never_raise_it(serve, replica):
    vllm, sglang = replica(), replica("other")
    models = [{"name": MODEL, "replicas": [vllm.url]}, {"name": "other", "server": "sglang", "replicas": [sglang.url]}]
    router = serve(models=models, **TENANTS)
    cases = [
        ("high", None, -1),
        ("high", "normal", 0),
        ("normal", "high", 0),
        ("normal", "LOW", 1),
        ("low", "normal", 1),
    ]
    for tenant, asked, number in cases:
        headers = {**key_of(tenant), "x-reckon-priority": asked, "x-vllm-priority": "-9"}
        for model in [MODEL, "other"]:
            assert router.send(chat(model=model, priority=9), headers=headers).status == 200
        assert vllm.calls[-1].headers.get_all("x-vllm-priority") == [str(number)]
        assert "priority" not in vllm.calls[-1].json() and sglang.calls[-1].json()["priority"] == -number
    assert sorted(record.get("priority", "") for record in router.audit(10)) == [""] * 4 + ["high"] * 2 + ["low"] * 4
    reply = router.send(chat(), headers={**key_of("high"), "x-reckon-priority": "urgent"})
    assert reply.status == 400 and "`low` or `normal`" in reply.error()


def test_without_priorities_replicas_are_told_none(serve, replica):
    server = replica()
    serve(server, **tenants("a")).send(chat(), headers=key_of("a"))
    assert server.calls[0].headers["x-vllm-priority"] is None


@pytest.fixture
def full(serve, replica):
    """A router whose one replica is held by a request, until that request's connection is closed."""

    def start(scheduling, **config):
        server = replica()
        server.behaviour = lambda call: call.await_close() if len(server.calls) == 1 else behave(call)
        router = serve(server, scheduling={"max_in_flight": 1, **scheduling}, **TENANTS, **config)
        router.server, router.holder = server, router.begin(chat(), headers=key_of("normal"))
        eventually(lambda: server.calls)
        return router

    return start


def queue(router, tenant, body):
    def waiting():
        return router.metric("reckon_model_queued_requests", model=MODEL, priority=tenant)

    before, connection = waiting(), router.begin(body, headers=key_of(tenant))
    eventually(lambda: waiting() == before + 1)
    return connection


def test_low_is_shed_first_and_high_is_served_first(full):
    router = full({"queue": 2})
    waiting = [queue(router, name, chat(name)) for name in ["low", "normal", "high"]]
    assert router.metric("reckon_model_saturation", model=MODEL, role="decode") == 1
    router.holder.close()
    assert [read_reply(connection).status for connection in waiting] == [503, 200, 200]
    assert [call.json()["messages"][0]["content"] for call in router.server.calls[1:]] == ["high", "normal"]
    eventually(lambda: router.metric("reckon_model_saturation") == 0)
    for connection in waiting:
        connection.close()


def test_low_gets_an_answer_even_if_its_turn_never_comes(full):
    router = full({"queue_wait": "300ms"})
    with router.holder:
        reply = router.send(chat(), headers=key_of("low"))
    assert reply.status == 503 and "none had room in time" in reply.error()


def test_under_overload_low_thinks_less_and_the_others_as_before(full, serve, replica):
    explained = serve(replica()).api("explain", PROOF).json()["explanation"]
    router = full({}, reasoning={"price": explained["signals"]["reasoning"]["score"] / 2})
    waiting = [queue(router, name, chat(PROOF)) for name in ["low", "normal", "high"]]
    router.holder.close()
    assert [read_reply(one).headers["x-reckon-reasoning"] for one in waiting] == ["off", "on", "on"]
    assert router.send(chat(f"{PROOF} "), headers=key_of("low")).headers["x-reckon-reasoning"] == "on"
    for connection in waiting:
        connection.close()
