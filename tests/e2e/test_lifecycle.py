"""Reloads and shutdown, with requests open."""

import contextlib
import gzip
import json
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_replica import event
from harness import MODEL, PROOF, chat, eventually, read_reply, read_until, request_bytes


@pytest.fixture
def paused_backend(replica):
    backend = replica()
    backend.release = threading.Event()

    def pause_midway(call):
        call.begin_stream()
        call.chunk(event("first"))
        backend.release.wait(60)
        call.chunk(event("[DONE]"))
        call.chunk(b"")

    backend.behaviour = pause_midway
    return backend


def reload(router, result="ok"):
    before = router.metric("reckon_config_reloads_total", result=result)
    router.process.send_signal(signal.SIGHUP)
    eventually(lambda: router.metric("reckon_config_reloads_total", result=result) > before, seconds=60)


def test_a_reload_changes_new_requests_and_drops_no_stream(serve, replica, paused_backend):
    successor = replica()
    router = serve(paused_backend)
    with router.begin(chat(stream=True)) as connection:
        read_until(connection, b"first")
        changes = {"models": [{"name": MODEL, "replicas": [successor.url]}], "reasoning": {"mode": "always"}}
        router.write_config({**router.config, **changes})
        router.audit_path.rename(router.audit_path.with_suffix(".old"))
        reload(router)
        assert router.send(chat()).headers["x-reckon-reasoning"] == "on"
        assert len(successor.calls) == 1
        paused_backend.release.set()
        assert b"error" not in read_until(connection, b"[DONE]")
    assert len(router.audit(2)) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reasonin": {}}, 'use "reasoning"'),
        ({"guards": {"pii": {"action": "mask"}}}, "need the encoder"),
        ({"tls": {"certificate": "none.crt", "key": "none.key"}}, "No such file"),
        ({"audit": {"path": "no/such/folder"}}, "cannot write"),
    ],
)
def test_a_bad_file_leaves_the_old_configuration(serve, replica, change, message):
    router = serve(replica())
    router.write_config({**router.config, "reasoning": {"mode": "always"}, **change})
    reload(router, "failed")
    eventually(lambda: "the old configuration stays" in router.log() and message in router.log())
    assert router.send(chat()).headers["x-reckon-reasoning"] == "off"


def test_sigterm_drains(serve, paused_backend):
    router = serve(paused_backend)
    with router.begin(chat(stream=True)) as streaming, router.connect() as idle, router.connect() as midway:
        read_until(streaming, b"first")
        late = request_bytes(path="/v1/models", method="GET")
        midway.sendall(late[:9])
        router.process.terminate()
        eventually(lambda: router.admin("/readyz").status == 503)
        with pytest.raises(ConnectionRefusedError):
            router.connect()
        assert idle.recv(1) == b""
        midway.sendall(late[9:])
        reply = read_reply(midway)
        assert (reply.status, reply.headers["connection"]) == (200, "close")
        paused_backend.release.set()
        read_until(streaming, b"[DONE]\n\n")
        assert router.process.wait(20) == 0
    assert [record["outcome"] for record in router.audit(2)] == ["answered"] * 2


@pytest.mark.parametrize("second_signal", [False, True])
def test_a_drain_has_an_end(serve, paused_backend, second_signal):
    router = serve(paused_backend, timeouts={"drain": "1h" if second_signal else "200ms"})
    with router.begin(chat(stream=True)) as connection:
        read_until(connection, b"first")
        router.process.terminate()
        if second_signal:
            eventually(lambda: "draining" in router.log())
            router.process.terminate()
        assert router.process.wait(20) == 0
        assert not connection.makefile("rb").read().endswith(b"0\r\n\r\n")


@pytest.mark.threads
@pytest.mark.usefixtures("cached_encoder")
def test_reloads_aborts_and_kills_under_load_fail_no_request(serve, replica):
    backends = [replica() for _ in range(3)]
    router = serve(*backends, threads=3, classifier={"threads": 2}, health={"interval": "20ms"})
    done = threading.Event()

    def client(seed):
        generator = random.Random(seed)
        statuses = []
        while not done.is_set():
            text = generator.choice([PROOF, f"Which factor determines the rate of growth? {generator.randrange(50)}"])
            body = json.dumps(chat(text, stream=generator.random() < 0.5, input=text)).encode()
            path = generator.choice(["/v1/chat/completions", "/v1/responses"])
            packed = generator.random() < 0.2
            headers = {"Content-Encoding": "gzip"} if packed else {}
            with router.begin(gzip.compress(body) if packed else body, path, headers=headers) as connection:
                if generator.random() < 0.8:
                    statuses.append(read_reply(connection).status)
        return statuses

    with ThreadPoolExecutor(8) as pool, contextlib.ExitStack() as stack:
        stack.callback(done.set)
        clients = [pool.submit(client, seed) for seed in range(8)]
        for turn in range(12):
            pair = [backends[turn % 3].url, backends[(turn + 1) % 3].url]
            changes = {
                "models": [{"name": MODEL, "replicas": pair}],
                "reasoning": {"mode": "passthrough" if turn % 6 == 4 else "auto"},
                "scheduling": {"max_in_flight": 2 + turn % 2 * 50},
            }
            router.write_config({**router.config, **changes})
            reload(router)
            if turn % 4 == 1:
                backends[turn % 3].kill()
            goal = router.metric("reckon_requests_total") + 100
            eventually(lambda goal=goal: router.metric("reckon_requests_total") > goal, seconds=60)
            if turn % 4 == 1:
                backends[turn % 3].start()
    assert {status for one in clients for status in one.result()} == {200}
