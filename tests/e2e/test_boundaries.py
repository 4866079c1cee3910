"""Neither data nor load crosses a tenant's or a rule's boundary."""

import contextlib
import http.client
import socket
import threading

import pytest
from fake_replica import behave, chat_answer, event
from harness import MODEL, chat, eventually, key_of, read_reply, request_bytes, tenants

pytestmark = pytest.mark.both_shells

CARD = "4111 1111 1111 1111"
HOSTED = {"servers": [{"name": "cloud", "match": "^cloud$", "hosted": True}]}


def respond(router, text, headers=None, **fields):
    return router.send({"model": "auto", "input": text, **fields}, "/v1/responses", headers=headers)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.usefixtures("cached_encoder")
def test_a_stored_response_does_not_override_a_forced_model(serve, replica, stream):
    public, private = replica("public"), replica("private")
    models = [{"name": "public", "replicas": [public.url]}, {"name": "private", "replicas": [private.url]}]
    rule = {"name": "cards", "when": {"pii_types": ["CREDIT_CARD"]}, "then": {"model": "private", "force_model": True}}
    router = serve(models=models, rules=[rule], classifier={})
    first = respond(router, "Hello").json()["id"]
    refused = respond(router, f"My card is {CARD}", previous_response_id=first, stream=stream)
    assert (refused.status, refused.headers["x-reckon-rule"]) == (400, None)
    assert "without previous_response_id" in refused.error()
    assert (len(public.calls), private.calls) == (1, [])

    second = respond(router, f"My card is {CARD}").json()["id"]
    assert respond(router, f"Again: {CARD}", previous_response_id=second).status == 200
    assert respond(router, "Thanks", previous_response_id=second).status == 200
    assert (len(public.calls), len(private.calls)) == (1, 3)


@pytest.mark.parametrize("hosted_first", [True, False])
def test_each_replica_gets_the_body_that_suits_it_also_on_a_retry(serve, replica, hosted_first):
    own, hosted = replica(), replica()
    own.listing[0]["owned_by"], hosted.listing[0]["owned_by"] = "vllm", "cloud"
    order = [hosted, own] if hosted_first else [own, hosted]
    order[0].behaviour = lambda call: call.reply({"error": "dead"}, 500)
    router = serve(*order, **HOSTED, **tenants("a"), scheduling={"policy": "round-robin"})
    assert router.send(chat(cache_salt="chosen", priority=-9), headers=key_of("a")).status == 200
    to_own, to_hosted = own.calls[0].json(), hosted.calls[0].json()
    assert to_own["cache_salt"] != "chosen" and "priority" not in to_own
    assert to_own["chat_template_kwargs"] == {"enable_thinking": False}
    assert to_hosted == chat(model=MODEL)


def test_each_replica_gets_its_own_key(serve, replica):
    named, listed = replica(key="first"), replica(key="second")
    models = [
        {"name": MODEL, "replicas": [named.url], "api_key": "first"},
        {"replicas": [listed.url], "api_key": "second"},
    ]
    router = serve(models=models, scheduling={"policy": "round-robin"})
    assert [router.send(chat()).status for _ in range(2)] == [200, 200]
    assert (len(named.calls), len(listed.calls)) == (1, 1)


@pytest.mark.parametrize("stream", [False, True])
def test_forgetting_reaches_open_and_queued_requests(serve, replica, stream):
    backend, release = replica(), threading.Event()
    router = serve(backend, **tenants("a"), scheduling={"max_in_flight": 1})
    stored = respond(router, "First", key_of("a")).json()["id"]
    backend.behaviour = lambda call: release.wait(30) and behave(call)

    def begin(path, body):
        return stack.enter_context(router.begin(body, path, headers=key_of("a")))

    with contextlib.ExitStack() as stack:
        running = begin("/v1/responses", {"input": "Open", "stream": stream})
        eventually(lambda: len(backend.calls) == 2)
        queued = begin("/v1/chat/completions", chat("Queued " * 400))
        follows = begin("/v1/responses", {"input": "More", "previous_response_id": stored})
        eventually(lambda: router.metric("reckon_queued_requests") == 2)
        assert router.api("forget", "a").status == 200
        release.set()
        assert [read_reply(one).status for one in (running, queued, follows)] == [200, 200, 404]
    was_open = backend.calls[1].json()["request_id"]
    assert router.send(b"", f"/v1/responses/{was_open}", "GET", key_of("a")).status == 404
    assert respond(router, "More", key_of("a"), previous_response_id=was_open).status == 404
    router.send(chat(), headers=key_of("a"))
    old, _, sent_from_queue, new = (call.json()["cache_salt"] for call in backend.calls)
    assert sent_from_queue == new != old


@contextlib.contextmanager
def unfinished_uploads(router, count, size, **options):
    """Sends all but the last byte of each."""
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            with contextlib.suppress(ConnectionError):
                stack.enter_context(router.connect()).sendall(request_bytes(b" " * size, **options)[:-1])
        eventually(lambda: len({router.metric("reckon_buffered_bytes") for _ in range(10)}) == 1)
        yield


@pytest.mark.parametrize(
    ("size", "options", "most_held"),
    [
        (1_000_000, {"headers": key_of("limited")}, 1_300_000),
        (250_000, {"headers": key_of("limited")}, 520_000),
        (250_000, {"headers": key_of("unlimited")}, 3_200_000),
        (250_000, {}, 270_000),
        (1_000_000, {"method": "OPTIONS"}, 270_000),
    ],
    ids=["limited", "limited and small", "unlimited", "no key", "preflight"],
)
def test_nobodys_uploads_fill_the_buffer_for_others(serve, replica, size, options, most_held):
    config = tenants("other", "unlimited", limited={"limits": {"concurrency": 1}})
    router = serve(replica(), limits={"body": "1MB", "buffered_total": "4MB"}, **config)
    with unfinished_uploads(router, 4_200_000 // size + 1, size, **options):
        assert router.metric("reckon_buffered_bytes") <= most_held
        assert router.send(chat(padding="x" * 250_000), headers=key_of("other")).status == 200
        assert router.send(chat(padding="x" * 100_000)).status == 401


def test_a_tenants_only_request_may_use_all_of_the_buffer(serve, replica):
    router = serve(replica(), limits={"buffered_total": "1MB"}, **tenants("a", "b"))
    assert router.send(chat(padding="x" * 900_000), headers=key_of("a")).status == 200


@pytest.fixture
def full_buffer(serve, replica):
    """A router whose buffer has room for about 100 KB, held by a request that waits at a third replica."""
    release = threading.Event()
    with contextlib.ExitStack() as stack:

        def start(*replicas, **config):
            holder = replica("holder")
            holder.behaviour = lambda call: release.wait(60) and behave(call)
            models = [
                {"name": MODEL, "replicas": [r.url for r in replicas]},
                {"name": "holder", "replicas": [holder.url]},
            ]
            router = serve(models=models, limits={"buffered_total": "1MB"}, **config)
            stack.enter_context(router.begin(chat(model="holder", padding=[10**200] * 4300)))
            eventually(lambda: holder.calls)
            return router

        yield start
        release.set()


def test_a_full_buffer_is_not_blamed_on_the_replicas(full_buffer, replica, shell):
    backends = [replica(), replica()]
    for backend in backends:
        backend.behaviour = lambda call: call.stream([event({"choices": [], "x": "x" * 900_000}), event("[DONE]")])
    router = full_buffer(*backends, health={"failures": 1, "ejection": "1h"})
    for _ in range(4):
        with contextlib.suppress(http.client.IncompleteRead, ConnectionError):
            body = router.send(chat(stream=True)).body
            # Envoy may hand over the whole event at once, and then none of it has to be held.
            assert b"limits.buffered_total" in body or (shell != "http" and body.endswith(b"[DONE]\n\n"))
    assert router.metric("reckon_replica_up") == 3
    assert sum(len(backend.calls) for backend in backends) == 4
    backends[0].behaviour = backends[1].behaviour = behave
    assert router.send(chat(stream=True)).body.endswith(b"[DONE]\n\n")


def long_echo(call):
    whole, _ = chat_answer(call)
    whole["choices"][0]["message"]["content"] = call.json()["messages"][0]["content"] + " " + "x" * 900_000
    call.reply(whole)


@pytest.mark.parametrize("limit", ["buffered_total", "reply_buffer"])
@pytest.mark.usefixtures("cached_encoder")
def test_a_reply_that_cannot_be_restored_does_not_pass(full_buffer, serve, replica, limit, shell):
    backend = replica()
    backend.behaviour = long_echo
    config = {"guards": {"pii": "mask"}, "classifier": {}}
    start = full_buffer if limit == "buffered_total" else lambda *r, **c: serve(*r, limits={limit: "100KB"}, **c)
    router = start(backend, **config)
    try:
        reply = router.send(chat("Write to odile@example.com"))
    except (http.client.IncompleteRead, ConnectionError):
        assert shell == "buffered"  # Envoy has already sent the reply's head.
    else:
        assert b"[EMAIL_ADDRESS_1]" not in reply.body
        # In this mode Envoy may hand over the whole reply at once, and then it is restored.
        assert reply.status >= 500 or (shell == "buffered" and b"odile@example.com" in reply.body)
        assert shell == "buffered" or f"limits.{limit}" in reply.error()
    assert router.metric("reckon_replica_up", replica=backend.url) == 1


def test_a_reply_that_is_too_large_to_hold_is_still_charged_and_owned(serve, replica):
    backend = replica()
    usage = {"input_tokens": 11, "output_tokens": 9000}
    backend.behaviour = lambda call: call.reply({"id": "resp_large", "output": "x" * 900_000, "usage": usage})
    config = tenants(a={"limits": {"tokens_per_minute": 6000}})
    router = serve(backend, limits={"reply_buffer": "100KB"}, **config)
    assert respond(router, "Hello", key_of("a")).status == 200
    assert router.audit(1)[0]["output_tokens"] == 9000
    assert respond(router, "Hello", key_of("a")).status == 429


@pytest.mark.parametrize("background", [True, "true", 1])
def test_background_responses_keep_to_a_tenants_limits(serve, replica, background):
    backend = replica()
    backend.behaviour = lambda call: call.reply({"id": call.json()["request_id"], "status": "queued", "usage": None})
    config = tenants("free", tokens={"limits": {"tokens_per_minute": 11_000}}, few={"limits": {"concurrency": 2}})
    router = serve(backend, **config)

    def ask(name, **fields):
        return respond(router, "Hello", key_of(name), background=background, **fields)

    assert "max_output_tokens" in ask("tokens").error()
    assert [ask("tokens", max_output_tokens=5000).status for _ in range(6)] == [200, 200, 429, 429, 429, 429]
    assert "leave `background` out" in ask("few", max_output_tokens=5).error()
    assert ask("free").status == respond(router, "Hello", key_of("few"), background=False).status == 200


@pytest.mark.http_only
@pytest.mark.numeric
def test_tenants_with_equal_pools_share_them(serve):
    def resident_megabytes(replicas):
        models = [
            {"name": MODEL, "replicas": [f"http://127.0.0.1:{unused.getsockname()[1]}/{n}" for n in range(replicas)]}
        ]
        config = tenants(**{f"t{n}": {"pools": ["default"]} for n in range(4000)})
        router = serve(models=models, ready=False, **config)
        eventually(lambda: router.send(b"", "/v1/models", "GET", key_of("t7")).status == 200, seconds=60)
        with open(f"/proc/{router.process.pid}/statm") as statm:
            return int(statm.read().split()[1]) * 4096 / 1e6

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert resident_megabytes(60) < 1.25 * resident_megabytes(10)
