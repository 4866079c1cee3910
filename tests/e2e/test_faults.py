import contextlib
import http.client
import threading

import anthropic
import openai
import pytest
from fake_replica import behave, event, prepare_answer
from harness import MODEL, PROOF, chat, eventually, read_until

pytestmark = pytest.mark.both_shells


def after(data, then=lambda call: call.hang_up()):
    def behaviour(call):
        call.connection.sendall(data)
        then(call)

    return behaviour


STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
EARLY_FAULTS = {
    "closes": lambda call: call.hang_up(),
    "resets": lambda call: call.hang_up(reset=True),
    "is silent": lambda call: call.await_close(),
    "answers 500": lambda call: call.reply({"error": "dead"}, 500),
    "answers 503": lambda call: call.reply({"error": "full"}, 503),
    "speaks no HTTP": after(b"SSH-2.0-OpenSSH\r\n\r\n"),
    "has two framings": after(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n"),
    "cuts its body": after(b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"),
    "dies before an event": after(STREAM_HEAD),
    "dies within its first event": after(STREAM_HEAD + b"7\r\ndata: {\r\n"),
    "stalls before an event": after(STREAM_HEAD, lambda call: call.await_close()),
    "has an empty stream": after(STREAM_HEAD + b"0\r\n\r\n"),
}


@pytest.mark.parametrize("fault", EARLY_FAULTS)
@pytest.mark.http_only
def test_a_request_is_retried_while_the_client_has_seen_nothing(serve, replica, fault):
    bad, good = replica(), replica()
    bad.behaviour = EARLY_FAULTS[fault]
    router = serve(bad, good, timeouts={"reply": "1s", "stream_idle": "1s"})
    reply = router.send(chat(stream=True))
    assert (reply.status, reply.body.endswith(b"data: [DONE]\n\n")) == (200, True)
    assert [call.body for call in bad.calls] == [call.body for call in good.calls]
    assert router.audit(1)[0]["attempts"] == 2
    assert router.metric("reckon_retries_total") == 1


@pytest.mark.parametrize(("fault", "status"), [("closes", 502), ("is silent", 504), ("answers 503", 503)])
@pytest.mark.http_only
def test_when_every_attempt_fails_the_client_hears_why(serve, replica, fault, status):
    backends = [replica() for _ in range(3)]
    for backend in backends:
        backend.behaviour = EARLY_FAULTS[fault]
    reply = serve(*backends, retries={"attempts": 2}, timeouts={"reply": "300ms"}).send(chat())
    assert (reply.status, reply.headers["x-should-retry"]) == (status, "false")
    assert reply.json()["error"]
    eventually(lambda: sum(len(backend.calls) for backend in backends) == 2)


def test_the_fallback_model_gets_a_decision_of_its_own(serve, replica):
    first, second = replica(), replica("gpt-oss-20b", key="k")
    models = [
        {"name": MODEL, "replicas": [first.url], "fallback": "gpt-oss-20b"},
        {"name": "gpt-oss-20b", "replicas": [second.url], "api_key": "k"},
    ]
    router = serve(models=models)
    first.kill()
    for _ in range(2):
        reply = router.send(chat(PROOF, model=MODEL))
        assert (reply.headers["x-reckon-model"], reply.headers["x-reckon-reasoning"]) == ("gpt-oss-20b", "high")
        assert second.calls[-1].json() == chat(PROOF, model="gpt-oss-20b", reasoning_effort="high")
    assert [record["fell_back"] for record in router.audit(2)] == [True, True]


def test_a_stale_connection_costs_no_request(serve, replica):
    backend = replica()
    backend.behaviour = lambda call: call.hang_up(reset=True) if call.earlier_on_connection else behave(call)
    router = serve(backend, threads=1, retries={"attempts": 1, "burst": 0})
    assert [router.send(chat()).status for _ in range(6)] == [200] * 6
    assert len(backend.calls) > 6
    assert router.metric("reckon_replica_up") == 1


@pytest.mark.parametrize("ending", ["hangs up", "ends its message", "stalls", "sends an endless event"])
@pytest.mark.http_only
def test_a_stream_that_dies_raises_in_each_sdk(serve, replica, ending):
    def die(call):
        call.begin_stream()
        call.chunk(prepare_answer(call)[1][0] + b'data: {"half')
        if ending == "ends its message":
            return call.chunk(b"")
        if ending == "sends an endless event":
            call.chunk(b"x" * 9000)
        return call.hang_up() if ending == "hangs up" else call.await_close()

    backend, spare = replica(), replica()
    backend.behaviour = spare.behaviour = die
    router = serve(backend, spare, timeouts={"stream_idle": "500ms"}, limits={"reply_buffer": "4KB"})
    with anthropic.Anthropic(base_url=router.url, api_key="k", max_retries=0) as client:
        streams = [
            router.openai.chat.completions.create(**chat(), stream=True),
            router.openai.responses.create(model="auto", input="hi", stream=True),
            client.messages.create(**chat(), max_tokens=9, stream=True),
        ]
        for stream in streams:
            next(stream)
            with pytest.raises((openai.APIError, anthropic.APIError), match="the replica"):
                next(stream)
    assert b"[DONE]" not in router.send(chat(stream=True)).body
    assert len(backend.calls + spare.calls) == 4
    eventually(lambda: router.metric("reckon_errors_total", kind="stream_broken") == 4)


@pytest.mark.http_only
def test_a_large_reply_that_breaks_does_not_look_whole(serve, replica):
    backend = replica()
    backend.behaviour = after(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nfffff\r\n" + b"x" * 500_000)
    with pytest.raises(http.client.IncompleteRead):
        serve(backend, limits={"reply_buffer": "4KB"}).send(chat())


@pytest.mark.parametrize("sent", [b"", STREAM_HEAD, STREAM_HEAD + b"9\r\ndata: 1\n\n\r\n"])
@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/embeddings"])
def test_a_client_that_leaves_has_its_upstream_closed(serve, replica, sent, path):
    backend, spare = replica(), replica()
    backend.behaviour = after(sent, lambda call: call.await_close())
    router = serve(backend, spare)
    with router.begin(chat(), path) as connection:
        eventually(lambda: backend.calls)
        assert router.metric("reckon_replica_in_flight", replica=backend.url) == 1
        if b"data" in sent:
            read_until(connection, b"data: 1")
    assert backend.closed_by_router.wait(10)
    assert router.audit(1)[0]["outcome"] == "client_left"
    assert (spare.calls, router.metric("reckon_replica_up")) == ([], 2)


@pytest.mark.http_only
def test_a_slow_client_holds_back_its_own_stream_only(serve, replica):
    backend = replica()
    blocked = threading.Event()

    def flood(call):
        if not call.json().get("stream"):
            return behave(call)
        call.begin_stream()
        call.connection.settimeout(1)
        with contextlib.suppress(TimeoutError):
            for _ in range(20_000):
                call.chunk(event("x" * 10_000))
            return call.chunk(b"")
        blocked.set()
        call.connection.settimeout(None)
        return call.await_close()

    backend.behaviour = flood
    router = serve(backend, threads=1, timeouts={"client_write": "3s"})
    with router.begin(chat(stream=True)):
        assert blocked.wait(30)
        assert router.send(chat()).status == 200
        assert router.metric("reckon_buffered_bytes") < 100_000
        assert backend.closed_by_router.wait(30)


def test_a_4xx_is_never_the_replicas_failure(serve, replica):
    picky, other = replica(), replica()
    picky.behaviour = lambda call: call.reply({"error": "no"}, call.json()["status"], "retry-after: 7\r\n")
    router = serve(picky, other)
    replies = [router.send(chat(status=status)) for status in [400, 401, 404, 408, 429] for _ in range(2)]
    assert [reply.status for reply in replies[::2]] == [400, 401, 404, 408, 429]
    assert (replies[0].json(), replies[0].headers["retry-after"]) == ({"error": "no"}, "7")
    assert (router.metric("reckon_retries_total"), router.metric("reckon_replica_up")) == (0, 2)


def test_a_replica_that_fails_requests_is_ejected(serve, replica):
    bad, good = replica(), replica()
    bad.behaviour = EARLY_FAULTS["answers 500"]
    router = serve(bad, good, health={"ejection": "1h"})
    assert {router.send(chat()).status for _ in range(20)} == {200}
    assert len(bad.calls) == 3


def test_a_replica_that_fails_its_probe_gets_no_traffic(serve, replica):
    sick, good = replica(), replica()
    router = serve(sick, good, health={"interval": "50ms"})
    sick.health = 503
    eventually(lambda: router.metric("reckon_replica_up") == 1)
    assert {router.send(chat()).status for _ in range(6)} == {200}
    assert sick.calls == []


def test_killing_a_replica_fails_no_request_and_it_comes_back(serve, replica):
    victim, other = replica(), replica()
    router = serve(victim, other, retries={"burst": 0})
    for _ in range(8):
        router.send(chat())
    victim.kill()
    assert {router.send(chat()).status for _ in range(20)} == {200}
    other.kill()
    assert router.send(chat()).status == 503
    assert router.send(path="/v1/models", method="GET").json()["data"][0]["id"] == MODEL
    eventually(lambda: router.admin("/readyz").status == 503)

    other.start()
    assert router.send(chat()).status == 200
    victim.calls.clear()
    victim.start()
    eventually(lambda: router.send(chat()).status == 200 and victim.calls, seconds=15)
