"""How tokens are charged to a tenant, and in which order waiting tenants are served."""

import contextlib
import threading

import pytest
from fake_replica import behave, chat_answer, event
from harness import chat, eventually, key_of, read_reply, read_until, tenants
from test_boundaries import unfinished_uploads

A = key_of("a")


def reporting(prompt, output):
    usage = {"prompt_tokens": prompt, "completion_tokens": output}
    return lambda call: call.reply({**chat_answer(call)[0], "usage": usage})


def tokens_per_minute(limit):
    return tenants(a={"limits": {"tokens_per_minute": limit}})


def test_a_prompt_is_charged_at_once_and_corrected_by_the_reply(serve, replica):
    one, release = replica(), threading.Event()
    one.behaviour = lambda call: (len(one.calls) > 1 or release.wait(30)) and behave(call)
    router = serve(one, **tokens_per_minute(600))
    long = chat("Some words. " * 1000)
    with router.begin(long, headers=A) as held:
        eventually(lambda: one.calls)
        assert router.send(chat(), headers=A).status == 429
        release.set()
        assert read_reply(held).status == 200
    router.audit(2)
    one.behaviour = reporting(9000, 1)
    assert router.send(chat(), headers=A).status == 200
    router.audit(3)
    assert router.send(chat(), headers=A).status == 429


def test_an_allowance_comes_back(serve, replica):
    one = replica()
    one.behaviour = reporting(1, 61_000)
    router = serve(one, **tokens_per_minute(60_000))
    router.send(chat(), headers=A)
    router.audit(1)
    eventually(lambda: router.send(chat(), headers=A).status == 200)


def test_a_client_that_leaves_a_stream_pays_for_what_it_got(serve, replica):
    def answer(call):
        call.begin_stream()
        call.chunk(b"".join(event({"choices": [{"delta": {"content": f"word{n}"}}]}) for n in range(300)))
        call.await_close()

    one = replica()
    one.behaviour = answer
    router = serve(one, **tokens_per_minute(100))
    with router.begin(chat(stream=True), headers=A) as connection:
        read_until(connection, b"word299")
    router.audit(1)
    one.behaviour = behave
    assert router.send(chat(), headers=A).status == 429


def test_bodies_sent_for_the_list_of_models_hold_little_of_the_buffer(serve, replica):
    router = serve(replica(), limits={"buffered_total": "4MB"}, **tenants("a", "b"))
    with unfinished_uploads(router, 8, 250_000, path="/v1/models", method="GET", headers=A):
        assert router.metric("reckon_buffered_bytes") <= 270_000


@pytest.mark.parametrize(
    ("weight", "output", "turns"),
    [(1, 1, range(3, 6)), (10, 1, range(1, 2)), (1, 5000, range(7, 9))],
    ids=["equal", "by weight", "by output"],
)
def test_waiting_tenants_are_served_by_the_tokens_that_they_have_had(serve, replica, weight, output, turns):
    """Eight requests of `a` wait before eight of `b`. `turns` is how many of the first eight turns `b` may get."""
    one, release = replica(), threading.Event()
    one.behaviour = lambda call: release.wait(30) and reporting(200, output if "x-a" in call.headers else 1)(call)
    router = serve(one, **tenants("first", "b", a={"weight": weight}), scheduling={"max_in_flight": 1})
    with contextlib.ExitStack() as stack:
        connections = []
        for n, name in enumerate(["first", *"a" * 8, *"b" * 8]):
            headers = {**key_of(name), f"x-{name}": "1"}
            connections.append(stack.enter_context(router.begin(chat(f"Part {n:02}. " * 80), headers=headers)))
            eventually(lambda n=n: one.calls and router.metric("reckon_queued_requests") == n)
        release.set()
        assert {read_reply(connection).status for connection in connections} == {200}
    assert sum("x-b" in call.headers for call in one.calls[1:9]) in turns


def test_a_flood_waits_in_reckon_while_another_tenant_is_served(serve, replica):
    replicas, release = [replica(), replica()], threading.Event()
    for one in replicas:
        one.behaviour = lambda call: ("x-flood" not in call.headers or release.wait(60)) and behave(call)
    router = serve(*replicas, **tenants("a", "b"))
    assert router.send(chat(), headers=key_of("b")).status == 200
    with contextlib.ExitStack() as stack:
        stack.callback(release.set)
        for n in range(60):
            stack.enter_context(router.begin(chat(f"Part {n}"), headers={**A, "x-flood": "1"}))
        eventually(lambda: router.metric("reckon_queued_requests") + router.metric("reckon_replica_in_flight") == 60)
        assert router.metric("reckon_queued_requests") >= 20
        assert router.send(chat(), headers=key_of("b")).status == 200
