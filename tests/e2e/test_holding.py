"""The `auto` policy holds requests for replicas that read prompts in turn, and for no others."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_replica import behave
from harness import chat

REQUESTS = 32


@pytest.mark.parametrize(
    ("has_metrics", "scheduling", "holds"),
    [(True, {}, True), (True, {"hold": "1ms"}, False), (True, {"policy": "least-load"}, False), (False, {}, False)],
    ids=["auto", "no hold", "least-load", "no metrics"],
)
def test_requests_are_held_while_every_replica_has_a_line(serve, replica, has_metrics, scheduling, holds):
    one, engine = replica(), threading.Lock()

    def read_in_turn(call):
        with engine, contextlib.suppress(OSError):
            time.sleep(0.1)
            behave(call)

    one.behaviour = read_in_turn
    if has_metrics:
        one.pages["/metrics"] = b"vllm:num_requests_waiting 0\n"
    # There is one tenant and ample room, so nothing but holding can queue a request.
    router = serve(one, scheduling={"ttft_target": "60s", **scheduling})

    def ask(number):
        return router.send(chat(f"Reader {number}. " + "A long question. " * 800, stream=True)).status

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(ask, range(REQUESTS))) == {200}
    assert any(record.get("held_ms") for record in router.audit(REQUESTS)) == holds
