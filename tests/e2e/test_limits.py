import contextlib
import threading

import pytest
from fake_replica import behave
from harness import PROOF, chat, eventually, read_reply, request_bytes


def test_the_defaults_fit_a_30_mb_image(serve, replica):
    backend = replica()
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 30 * 2**20}}
    reply = serve(backend).send(chat([image, {"type": "text", "text": PROOF}]))
    assert (reply.status, reply.headers["x-reckon-category"]) == (200, "math")
    assert backend.calls[0].json()["messages"][0]["content"][0] == image


@pytest.mark.parametrize(
    ("body", "headers", "status", "key"),
    [
        (b"", {"Content-Length": 10**12, "Expect": "100-continue"}, 413, "limits.body"),
        (b" " * 8_000_000, {}, 413, "limits.body"),
        (b"fffffff\r\n" + b" " * 300_000, {"Content-Length": None, "Transfer-Encoding": "chunked"}, 413, "limits.body"),
        (b"{}", {"X-Large": "x" * 70_000}, 431, "limits.headers"),
        (b"[" * 100_000, {}, 400, "limits.nesting"),
        (b'{"a":[' + b"0," * 2000 + b"0]}", {}, 413, "limits.json_values"),
        (b"{", {"Content-Length": 9}, 408, "timeouts.client_body"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_limit(serve, replica, body, headers, status, key):
    backend = replica()
    router = serve(backend, limits={"body": "200KB", "json_values": 1000}, timeouts={"client_body": "1s"})
    reply = router.send(body, headers=headers)
    assert (reply.status, backend.calls) == (status, [])
    assert key in reply.error()
    assert router.send(chat()).status == 200


def test_slow_and_idle_connections_are_closed(serve, replica):
    router = serve(replica(), timeouts={"client_headers": "300ms", "client_idle": "1s"})
    with router.connect() as slow, router.connect() as idle:
        slow.sendall(b"POST /v1/chat/completions HTTP/1.1\r\n")
        assert "timeouts.client_headers" in read_reply(slow).error()
        assert idle.recv(1) == b""


def test_connections_are_limited(serve, replica):
    router = serve(replica(), limits={"connections": 3})
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(router.connect()) for _ in range(3)]
        reply = router.send(chat())
        assert (reply.status, reply.headers["retry-after"]) == (503, "1")
        assert "limits.connections" in reply.error()
        held[0].sendall(request_bytes(chat()))
        assert read_reply(held[0]).status == 200
    eventually(lambda: router.send(chat()).status == 200)


@pytest.fixture
def held_backend(replica):
    backend = replica()
    backend.release = threading.Event()
    backend.behaviour = lambda call: backend.release.wait(60) and behave(call)
    return backend


def test_buffered_bytes_are_limited_in_total(serve, held_backend):
    router = serve(held_backend, limits={"buffered_total": "1MB"})
    large = chat(padding="x" * 700_000)
    with router.begin(large) as first:
        eventually(lambda: held_backend.calls)
        reply = router.send(large)
        assert reply.status == 503
        assert "limits.buffered_total" in reply.error()
        held_backend.release.set()
        assert read_reply(first).status == 200
    assert router.send(large).status == 200
    assert "limits.buffered_total" in router.send(chat(many=[0] * 100_000)).error()


def test_a_full_fleet_queues_within_limits(serve, held_backend):
    router = serve(held_backend, scheduling={"max_in_flight": 1, "queue": 1})
    with router.begin(chat()) as running:
        eventually(lambda: held_backend.calls)
        with router.begin(chat()):
            eventually(lambda: router.metric("reckon_queued_requests") == 1)
            assert "scheduling.queue." in router.send(chat()).error()
        eventually(lambda: router.metric("reckon_queued_requests") == 0)
        with router.begin(chat()) as queued:
            eventually(lambda: router.metric("reckon_queued_requests") == 1)
            held_backend.release.set()
            assert (read_reply(running).status, read_reply(queued).status) == (200, 200)
    assert len(held_backend.calls) == 2


def test_the_wait_in_the_queue_is_limited(serve, held_backend):
    router = serve(held_backend, scheduling={"max_in_flight": 1, "queue_wait": "100ms"})
    with router.begin(chat()):
        eventually(lambda: held_backend.calls)
        assert "scheduling.queue_wait" in router.send(chat()).error()


def test_clients_cannot_add_metric_series(serve, replica):
    router = serve(replica())

    def series_after(number):
        router.send(chat(model=f"m{number}"))
        router.send(path=f"/v1/{number}", method=f"M{number}")
        router.send(chat(reasoning_effort=f"e{number}"))
        router.audit(3 * number)
        return [line.rsplit(b" ", 1)[0] for line in sorted(router.admin("/metrics").body.splitlines())]

    series_after(1)  # Only the second finds its prompt cached, which has a series of its own.
    assert series_after(2) == series_after(3)
