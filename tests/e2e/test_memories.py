"""Each thing that Reckon remembers of requests has one owner, and `forget` drops it."""

import pytest
from fake_replica import chat_answer
from harness import MODEL, PROOF, chat, eventually, key_of, tenants
from test_guard_isolation import BORDERLINE, MASK, TURNS, converse, is_remembered
from test_lifecycle import reload

CALL = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "Hello! " * 200}
IN_GROUP = tenants(a={"group": "usual"})
A = key_of("a")


def record_of(router, body, headers):
    sent = router.send(body, headers=headers).headers["x-request-id"]
    return eventually(lambda: [record for record in router.audit(1) if record.get("request_id") == sent])[0]


def forget_but_keep_the_salt(router, name="a"):
    """A new salt would hide whatever is left, so the tenant is in another group while it is forgotten."""
    router.write_config({**router.config, **tenants("b", a={"group": "other"})})
    reload(router)
    assert router.api("forget", name).status == 200
    router.write_config(router.config)
    reload(router)


def assert_dropped_by_forget(router, is_known):
    forget_but_keep_the_salt(router, "b")
    assert is_known()
    forget_but_keep_the_salt(router)
    assert not is_known()


@pytest.fixture
def tool_loop(serve, replica):
    """A router, and a test of whether it remembers the model that a tool loop began on."""

    def start(headers, fields, **config):
        models = [{"name": name, "replicas": [replica(name).url]} for name in (MODEL, "for-short")]
        rule = {"name": "short", "when": {"max_tokens": 100}, "then": {"model": "for-short"}}
        router = serve(models=models, rules=[rule], **config)
        router.send(chat(PROOF, **fields), headers=headers)

        def is_known(headers=headers, **fields):
            body = {"messages": [*chat(PROOF)["messages"], CALL, RESULT], **fields}
            return router.send(body, headers=headers).headers["x-reckon-model"] == "for-short"

        return router, is_known

    return start


@pytest.mark.parametrize("config", [IN_GROUP, {}], ids=["with tenants", "without"])
def test_a_tool_loops_model_is_remembered_for_one_salt(tool_loop, config):
    _, is_known = tool_loop(A, {"cache_salt": "own"}, **config)
    assert [is_known(cache_salt=salt) for salt in ("another", "own")] == [False, True]


def test_forget_drops_a_tool_loops_model(tool_loop):
    assert_dropped_by_forget(*tool_loop(A, {}, **IN_GROUP))


def test_a_sessions_replica_is_remembered_for_one_salt_until_forget(serve, replica):
    router = serve(replica(), replica(), **IN_GROUP, scheduling={"policy": "session"})

    def is_known(**fields):
        return record_of(router, chat(**fields), {**A, "x-session-id": "s"})["picked_by"] == "session"

    assert [is_known(), is_known(cache_salt="another")] == [False, False]
    assert_dropped_by_forget(router, is_known)


def test_a_learned_cost_is_one_tenants_until_forget(serve, replica):
    one = replica()
    usage = {"prompt_tokens": 11, "completion_tokens": 10**6}
    one.behaviour = lambda call: call.reply({**chat_answer(call)[0], "usage": usage})
    router = serve(one, **tenants("a", "b"), reasoning={"price": 1, "holdout": 0})

    def cost(name):
        return record_of(router, chat(PROOF), key_of(name))["cost"]

    at_first = cost("a")
    assert cost("a") > at_first == cost("b")
    assert router.api("forget", "a").status == 200
    assert cost("a") == at_first


@pytest.mark.numeric
@pytest.mark.usefixtures("cached_encoder")
def test_forget_drops_the_guards_findings(serve, replica):
    router = serve(replica(), **MASK, **IN_GROUP)
    converse(router, A)
    assert_dropped_by_forget(router, lambda: is_remembered(router, A))


@pytest.mark.numeric
@pytest.mark.usefixtures("cached_encoder")
def test_forget_drops_the_subjects_that_the_encoder_read(serve, replica):
    router = serve(replica(), classifier={"deadline": "60s"}, guards={"pii": "off", "injection": "off"}, **IN_GROUP)
    record_of(router, chat(BORDERLINE), A)
    # A client that chooses for itself is not worth a pass of the encoder, so only a remembered one can show.
    chosen = chat(BORDERLINE, reasoning_effort="low")
    assert_dropped_by_forget(router, lambda: record_of(router, chosen, A)["read_by"] == "encoder")


@pytest.mark.numeric
@pytest.mark.usefixtures("cached_encoder")
def test_a_stored_responses_masked_values_are_one_tenants_until_forget(serve, replica):
    one = replica()
    output = [{"type": "message", "content": [{"type": "output_text", "text": "[EMAIL_ADDRESS_1]"}]}]
    one.behaviour = lambda call: call.reply({"id": "resp_always", "output": output})
    router = serve(one, **MASK, **tenants("a", "b"))

    def is_restored(name):
        # The replica gives every response the same id, so this makes the tenant an owner of it.
        router.send({"input": "Hi"}, "/v1/responses", headers=key_of(name))
        reply = router.send(b"", "/v1/responses/resp_always", "GET", key_of(name))
        assert reply.status == 200
        return b"odile@example.com" in reply.body

    router.send({"input": "Write to odile@example.com"}, "/v1/responses", headers=A)
    assert [is_restored("a"), is_restored("b")] == [True, False]
    assert router.api("forget", "a").status == 200
    assert not is_restored("a")


@pytest.mark.numeric
@pytest.mark.usefixtures("cached_encoder")
def test_the_encoders_passes_serve_only_their_own_salt(serve, replica):
    router = serve(replica(), classifier={}, guards={"pii": "mask", "deadline": "60s"}, **IN_GROUP)
    body = {"messages": TURNS}
    assert router.send(body, headers=A).status == 200
    # No pass fits this deadline, so only a text whose passes are all remembered gets through.
    router.write_config({**router.config, "guards": {"pii": "mask", "deadline": "1ms"}})
    reload(router)
    assert [router.send(body | fields, headers=A).status for fields in ({}, {"cache_salt": "another"})] == [200, 503]
