"""The response cache gives a reply again only to a request that would have been asked the same thing."""

import contextlib
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest
from fake_replica import behave, event
from harness import MODEL, chat, eventually, key_of, read_until, tenants
from test_several_routers import await_store, store  # noqa: F401
from thinking_replica import PATHS, chat_reply, look_alike, say, thinking

EXACT = {"cache": {"mode": "exact"}}
TEXT = '  Two lines,\n\twith é and "quotes".  '
A, B = key_of("a"), key_of("b")


def numbered(call):
    say(call, f"Answer {call.number}")


def result(router, body=None, **options):
    return router.send(body or chat(), **options).headers["x-reckon-cache"]


def ask(router, api, stream):
    """The id, text and output tokens that the API's own SDK reads."""
    question = [{"role": "user", "content": "Hello!"}]
    if api == "messages":
        with anthropic.Anthropic(base_url=router.url, api_key="client-key", max_retries=0) as client:
            fields = {"model": MODEL, "messages": question, "max_tokens": 2000}
            if stream:
                with client.messages.stream(**fields) as events:
                    reply = events.get_final_message()
            else:
                reply = client.messages.create(**fields)
        return reply.id, reply.content[-1].text, reply.usage.output_tokens
    if api == "responses":
        reply = router.openai.responses.create(model=MODEL, input=question, stream=stream)
        reply = list(reply)[-1].response if stream else reply
        return reply.id, reply.output_text, reply.usage.output_tokens
    options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    reply = router.openai.chat.completions.create(model=MODEL, messages=question, **options)
    if not stream:
        return reply.id, reply.choices[0].message.content, reply.usage.completion_tokens
    chunks = list(reply)
    text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    return chunks[0].id, text, chunks[-1].usage.completion_tokens


@pytest.mark.parametrize(
    ("api", "shell"), [*((api, "http") for api in PATHS), ("chat", "duplex"), ("chat", "buffered")]
)
@pytest.mark.parametrize("first_streams", [False, True])
def test_a_repeat_is_answered_whole_or_as_a_stream_under_a_new_id(serve, replica, api, first_streams):
    backend = thinking(replica(), lambda call: say(call, TEXT))
    router = serve(backend, **EXACT)
    replies = [ask(router, api, stream) for stream in (first_streams, False, True)]
    assert len(backend.calls) == 1
    assert [reply[1:] for reply in replies] == [(TEXT, 20)] * 3 and len({reply[0] for reply in replies}) == 3
    assert [record["cache"]["result"] for record in router.audit(3)] == ["miss", "hit", "hit"]
    assert router.metric("reckon_tokens_total", kind="output") == 20
    assert router.metric("reckon_tenant_tokens_total") == 3 * 31


def test_a_whole_reply_keeps_the_fields_that_reckon_does_not_know(serve, replica):
    backend = thinking(replica(), lambda call: call.reply(chat_reply(call, "A", "Hm.", 3)[0] | {"unknown": [1]}))
    router = serve(backend, **EXACT)
    first, second = (router.send(chat(logprobs=True)).json() for _ in range(2))
    assert first | {"id": ""} == second | {"id": ""} and len(backend.calls) == 1
    router.send(chat(logprobs=True, stream=True))
    assert len(backend.calls) == 2


def test_anything_that_could_change_the_reply_makes_a_miss(serve, replica):
    other = replica("other")
    models = [{"name": MODEL, "replicas": [replica().url]}, {"name": "other", "replicas": [other.url]}]
    router = serve(models=models, **EXACT)
    system = {"messages": [{"role": "system", "content": "Be brief."}, *chat()["messages"]]}
    changes = [{}, system, {"model": "other"}, {"seed": 1}, {"seed": 2}, {"seed": "1"}, {"temperature": 0.5}]
    changes += [{"unknown": [[1], 2]}, {"unknown": [[1, 2]]}, {"unknown": {"a": 1, "b": 2}}, {"cache_salt": "s"}]
    changes += [{"unknown": {"b": 2, "a": 1}}, {"chat_template_kwargs": {"enable_thinking": True}}, {"user": "u"}]
    changes += [{"tools": [{"type": "function", "function": {"name": name}}]} for name in "fg"]
    for expected in ("miss", "hit"):
        assert {result(router, chat() | change) for change in changes} == {expected}
    assert result(router, headers={"Authorization": "Bearer a key that the replica has to check"}) == "miss"
    respelt = {"seed": 1, "messages": chat()["messages"], "model": MODEL}
    assert result(router, json.dumps(respelt, indent=2).encode()) == "hit"


def test_a_reload_that_changes_the_reasoning_decision_makes_a_miss(serve, replica):
    router = serve(replica(), **EXACT)
    assert [result(router), result(router)] == ["miss", "hit"]
    router.write_config(router.config | {"reasoning": {"mode": "always"}})
    router.process.send_signal(1)
    eventually(lambda: "reloaded" in router.log())
    assert [result(router), result(router)] == ["miss", "hit"]


def test_tenants_and_users_share_no_reply_and_forgetting_empties_a_tenant(serve, replica):
    router = serve(replica(), **EXACT, **tenants("a", b={"scope": "user"}))
    callers = [A, B | {"x-user-id": "1"}, B | {"x-user-id": "2"}]
    assert [result(router, headers=caller) for caller in callers * 2] == ["miss"] * 3 + ["hit"] * 3
    router.api("forget", "b")
    assert {row["tenant"]: row["entries"] for row in router.api("cache").json()["tenants"]} == {"a": 1, "b": 0}
    assert [result(router, headers=caller) for caller in callers] == ["hit", "miss", "miss"]


def test_limits_and_guards_come_before_the_cache_and_a_hit_is_charged(serve, replica):
    limits = {"requests_per_minute": 2}
    router = serve(replica(), database="reckon.db", **EXACT, **tenants(a={"limits": limits}))
    assert [router.send(chat(), headers=caller).status for caller in (A, {}, A, A)] == [200, 401, 200, 429]
    eventually(lambda: router.metric("reckon_cache_requests_total", result="hit") == 1)
    eventually(lambda: [row["output_tokens"] for row in router.api("usage?by=tenant").json()["rows"]] == [4])


def test_each_client_gets_its_own_masked_values_back(serve, replica, cached_encoder):
    backend = thinking(replica(), lambda call: say(call, call.json()["messages"][0]["content"]))
    router = serve(backend, classifier={}, guards={"pii": "mask", "injection": "off"}, **EXACT)
    for address, stream in [("ann@example.com", False), ("bob@example.org", False), ("cy@example.net", True)]:
        reply = router.send(chat(f"Write to {address} today.", stream=stream))
        assert address.encode() in reply.body and reply.body.count(b"@") == 1
    assert len(backend.calls) == 1


def with_choice(**fields):
    def behaviour(call):
        whole, _ = chat_reply(call, "A", "", 3)
        choice = whole["choices"][0] | fields
        chunk = whole | {"choices": [choice | {"delta": choice["message"]}]}
        call.stream([event(chunk), event("[DONE]")]) if call.json()["stream"] else call.reply(
            whole | {"choices": [choice]}
        )

    return behaviour


def breaking(call):
    call.begin_stream()
    call.chunk(event({"choices": [{"index": 0, "delta": {"content": "A"}}]}))
    call.hang_up()


CALL = {"index": 0, "id": "1", "function": {"name": "f", "arguments": "{}"}}
UNFIT = {
    "an error": lambda call: call.reply({"error": {"message": "no"}}, 400),
    "an error with status 200": lambda call: call.reply({"error": {"message": "no"}}),
    "cut off": with_choice(finish_reason="length"),
    "filtered": with_choice(finish_reason="content_filter"),
    "empty": with_choice(message={"content": " "}),
    "a tool call": with_choice(message={"content": "A", "tool_calls": [CALL]}),
    "broken": breaking,
}


def test_only_a_reply_that_the_model_finished_is_stored(serve, replica):
    backend = replica()
    router = serve(backend, health={"failures": 100}, **EXACT)
    for name, backend.behaviour in UNFIT.items():
        for stream in (False, True, False):
            with contextlib.suppress(OSError):
                assert result(router, chat(name, stream=stream)) == "miss", name
    backend.behaviour = with_choice()
    assert [result(router, chat(stream=True)) for _ in range(2)] == ["miss", "hit"]
    for fields in ({"n": 2}, {"store": True}):
        assert [result(router, chat(stream=False, **fields)) for _ in range(2)] == ["miss", "miss"]


def test_a_fallbacks_reply_is_not_stored_as_the_models(serve, replica):
    failing = thinking(replica(), lambda call: call.reply({"error": "down"}, 500))
    models = [{"name": MODEL, "replicas": [failing.url], "fallback": "other"}]
    router = serve(models=[*models, {"name": "other", "replicas": [replica("other").url]}], **EXACT)
    replies = [router.send(chat(model=MODEL)) for _ in range(2)]
    assert [(reply.status, reply.headers["x-reckon-cache"]) for reply in replies] == [(200, "miss")] * 2


def test_cache_control_and_the_temperature_limit_are_obeyed(serve, replica):
    router = serve(thinking(replica(), numbered), cache={"mode": "exact", "max_temperature": 0.5})

    def text(control=None):
        return router.send(chat(), headers={"Cache-Control": control}).json()["choices"][0]["message"]["content"]

    unstored, first = text("No-Store"), text()
    assert unstored != first == text() == text("max-age=60") != text("no-store") != text() == first
    fresh = text("private, no-cache")
    assert first != fresh == text() != text("max-age=0")
    assert [result(router, chat(temperature=t)) for t in (0.5, 0.5, 0.6, 0.6)] == ["miss", "hit", "miss", "miss"]


def test_entries_expire_and_one_can_be_removed(serve, replica):
    router = serve(replica(), cache={"mode": "exact", "ttl": "3s"})
    entry = router.send(chat()).headers["x-reckon-cache-entry"]
    assert router.send(chat()).headers["x-reckon-cache-entry"] == entry
    assert [router.api("uncache", entry).status for _ in range(2)] == [200, 404]
    hit = [router.send(chat()) for _ in range(2)][1]
    path = f"requests/{hit.headers['x-request-id']}"
    assert entry in eventually(lambda: router.api(path).json().get("explanation"))[2]
    eventually(lambda: router.metric("reckon_cache_bytes") == 0)
    assert result(router) == "miss"


def test_a_client_goes_on_from_a_replayed_response(serve, replica):
    router = serve(replica(), replica(), **EXACT, **tenants("a"))
    body = {"model": MODEL, "input": "Hello!"}
    first, second = (router.send(body, PATHS["responses"], headers=A).json()["id"] for _ in range(2))
    assert first != second
    assert router.send(body | {"previous_response_id": second}, PATHS["responses"], headers=A).status == 200


class Held:
    """A replica's behaviour that answers only once it is let go."""

    def __init__(self, behaviour=behave):
        self.behaviour, self.go = behaviour, threading.Event()

    def __call__(self, call):
        self.go.wait(30)
        self.behaviour(call)


def send_together(router, count, held):
    with ThreadPoolExecutor(count) as pool:
        replies = pool.map(lambda number: router.send(chat(stream=number % 2 == 0)), range(count))
        eventually(lambda: router.metric("reckon_connections") >= count)
        time.sleep(0.3)
        held.go.set()
        return sorted(reply.headers["x-reckon-cache"] for reply in replies)


@pytest.mark.threads
def test_equal_requests_that_arrive_together_share_one_call(serve, replica):
    backend = thinking(replica(), Held())
    assert send_together(serve(backend, **EXACT), 8, backend.behaviour) == ["hit"] * 7 + ["miss"]
    assert len(backend.calls) == 1


def test_waiting_requests_ask_for_themselves_if_the_reply_is_unfit_or_slow(serve, replica):
    unfit = thinking(replica(), Held(UNFIT["cut off"]))
    assert send_together(serve(unfit, **EXACT), 4, unfit.behaviour) == ["miss"] * 4
    slow = thinking(replica(), Held())
    router = serve(slow, cache={"mode": "exact", "wait": "50ms"})
    with router.begin(chat()), router.begin(chat()):
        eventually(lambda: len(slow.calls) == 2)
    slow.behaviour.go.set()


@pytest.mark.threads
def test_one_waiting_request_takes_over_from_a_client_that_leaves(serve, replica):
    backend = thinking(replica(), Held())
    router = serve(backend, **EXACT)
    first = router.begin(chat())
    eventually(lambda: backend.calls)
    with router.begin(chat()) as second, router.begin(chat()) as third:
        time.sleep(0.3)
        first.close()
        eventually(lambda: len(backend.calls) == 2)
        backend.behaviour.go.set()
        assert all(b" 200 " in read_until(one, b"llo") for one in (second, third))
    assert len(backend.calls) == 2


def test_a_draft_or_a_thought_answer_is_stored_like_any_other(serve, replica):
    router = serve(thinking(replica()), reasoning={"max_loss": 2, "drafts": "auto"}, **EXACT)
    assert [result(router, look_alike(1, False)) for _ in range(2)] == ["miss", "hit"]
    records = router.audit(2)
    assert sorted(len(record.get("calls", [])) > 1 for record in records) == [False, True]


def test_shadow_mode_shows_what_would_have_hit(serve, replica):
    backend = replica()
    router = serve(backend, shadow=True, **EXACT)
    assert [result(router), result(router)] == ["miss", "miss"] and len(backend.calls) == 2
    assert [record["cache"]["result"] for record in router.audit(2)] == ["miss", "hit"]


def test_the_cache_is_off_by_default(serve, replica):
    backend = replica()
    router = serve(backend)
    assert [result(router), result(router)] == [None, None] and len(backend.calls) == 2


@pytest.mark.threads
def test_routers_share_entries_and_their_removal_through_valkey(serve, replica, store):  # noqa: F811
    backend = replica()
    settings = {"valkey": store.settings, **EXACT, **tenants("a", "b")}

    def entries(router):
        return [row["entries"] for row in router.api("cache").json()["tenants"]]

    first, second = serve(backend, **settings), serve(backend, **settings)
    await_store([first, second], 1)
    entry = first.send(chat("One"), headers=A).headers["x-reckon-cache-entry"]
    for text, caller in [("Two", A), ("Three", B)]:
        first.send(chat(text), headers=caller)
    eventually(lambda: entries(second) == [2, 1])
    assert result(second, chat("One"), headers=A) == "hit"

    second.api("uncache", entry)
    first.api("forget", "b")
    eventually(lambda: entries(first) == entries(second) == [1, 0])
    eventually(lambda: len(store.keys("*:cache:*")) == 1)
    later = serve(backend, **settings)
    eventually(lambda: entries(later) == [1, 0])
    store.kill()
    assert result(later, chat("Two"), headers=A) == "hit" and len(backend.calls) == 3
