"""With `max_loss`, Reckon learns where thinking matters, and its comparisons do no harm."""

import json
import threading

import pytest
from harness import MODEL, SECRET, chat, eventually, key_of, run, tenants
from thinking_replica import (
    PATHS,
    WARM_UP,
    answer,
    await_comparisons,
    easy,
    is_judging,
    look_alike,
    loops,
    mixed,
    riddle,
    say,
    send_all,
    settle,
    thinking,
    thinks,
)

LOOP = {"max_loss": 2}
UNGUARDED = {"pii": "off", "injection": "off"}


def dry_run(router, **terms):
    return router.api("explain", "Prove it.", **terms).json()["explanation"]["decision"]


def modes(replies):
    return [reply.headers["x-reckon-reasoning"] for reply in replies]


@pytest.mark.parametrize("shell", ["http", "duplex"])
def test_it_starts_from_the_default_and_then_thinks_only_where_that_changes_the_answer(serve, replica):
    router = serve(thinking(replica()), arguments=["--max-loss", "2"], guards=UNGUARDED)
    first = send_all(router, mixed(WARM_UP - 2))
    assert {(reply.headers["x-reckon-reasoning"], reply.headers["x-reckon-why"]) for reply in first} == {
        ("on", "warming_up")
    }
    assert loops(router)["anonymous"]["state"] == "warming_up"
    send_all(router, mixed(200))
    assert modes(send_all(router, map(easy, range(500, 540)))).count("off") >= 36
    assert modes(send_all(router, map(riddle, range(500, 540)))).count("on") >= 35

    loop = loops(router)["anonymous"]
    assert (loop["model"], loop["state"], loop["is_bound"]) == (MODEL, "saving", True)
    spent = router.metric("reckon_tokens_total", kind="output")
    assert loop["saved"]["mean"] == pytest.approx(1 - spent / (1000 * loop["requests"]), abs=0.01)
    assert loop["saved"]["mean"] > 0.2
    for bound in ("low", "mean", "high"):
        assert router.metric("reckon_loss_points", bound=bound) == pytest.approx(loop["loss"][bound], abs=0.01)


def test_without_a_bound_nothing_is_asked_twice(serve, replica):
    server = thinking(replica())
    router = serve(server)
    send_all(router, mixed(6))
    assert len(server.calls) == 6
    assert router.api("quality").json() == {"shadow": False, "models": []}


def test_each_tenant_learns_alone(serve, replica):
    router = serve(thinking(replica()), reasoning=LOOP, guards=UNGUARDED, **tenants("a", "b"))
    assert "off" in modes(send_all(router, map(easy, range(WARM_UP + 30)), headers=key_of("a")))
    assert send_all(router, [easy(1)], headers=key_of("b"))[0].headers["x-reckon-why"] == "warming_up"


@pytest.mark.usefixtures("cached_encoder")
def test_a_comparison_has_the_salt_and_the_mask_and_is_not_charged(serve, replica):
    server = thinking(replica(), lambda call: say(call, "SAME" if is_judging(call) else f"Words, {thinks(call)}."))
    router = serve(server, reasoning=LOOP, guards={"pii": "mask"}, classifier={}, **tenants("a", "b"))
    send_all(router, [chat("Write to jane.doe@gmail.com about the bill.")], headers=key_of("a"))
    (record,) = router.audit(1)
    assert [call["purpose"] for call in record["calls"]] == ["answer", "compare", "judge", "repeat"]
    assert record["comparison"] == "same"
    assert len({call.json()["cache_salt"] for call in server.calls}) == 1
    assert all(b"jane.doe" not in call.body and b"[EMAIL_ADDRESS_1]" in call.body for call in server.calls)
    assert len({call.headers["x-request-id"] for call in server.calls}) == 4
    assert router.metric("reckon_tenant_tokens_total", tenant="a") == 1011


def test_a_comparison_stores_no_response(serve, replica):
    server = thinking(replica())
    router = serve(server, reasoning=LOOP)
    send_all(router, [look_alike(1, False, "responses", store=True)], path=PATHS["responses"])
    await_comparisons(router, 1)
    assert [call.json()["store"] for call in server.calls] == [True, False, False]


@pytest.mark.parametrize(
    "fields", [{"tools": [{"type": "web_search"}]}, {"tools": [{"type": "mcp"}]}, {"background": True}]
)
def test_a_request_that_makes_the_server_act_is_asked_once(serve, replica, fields):
    server = thinking(replica())
    router = serve(server, reasoning=LOOP)
    send_all(router, [look_alike(1, False, "responses", **fields)], path=PATHS["responses"])
    assert "comparison" not in router.audit(1)[0]
    assert len(server.calls) == 1


@pytest.mark.parametrize(("settings", "calls"), [({}, 1), ({"compare": True}, 3)])
def test_a_hosted_model_is_compared_only_if_the_configuration_says_so(serve, replica, settings, calls):
    server = thinking(replica())
    models = [{"name": MODEL, "replicas": [server.url], "server": "provider", **settings}]
    router = serve(models=models, servers=[{"name": "provider", "hosted": True, "kwargs": True}], reasoning=LOOP)
    send_all(router, [easy(1)])
    assert router.audit(1)[0]["why"] == ("warming_up" if settings else "not_compared")
    assert len(server.calls) == calls


def test_a_comparison_gives_way_to_a_client(serve, replica):
    server = thinking(replica(), lambda call: answer(call) if thinks(call) else call.await_close())
    router = serve(server, reasoning=LOOP, scheduling={"max_in_flight": 1})
    router.send(easy(1))
    eventually(lambda: len(server.calls) == 2)
    assert router.send(chat(reasoning_effort="high")).status == 200
    assert server.closed_by_router.wait(10)
    assert {record.get("comparison") for record in router.audit(2)} == {"dropped", None}
    assert loops(router)["anonymous"]["comparisons"] == 0
    assert router.metric("reckon_errors_total") == 0


def test_the_client_does_not_wait_for_a_comparison_and_its_failure_is_not_the_requests(serve, replica):
    answered = threading.Event()

    def fail_later(call):
        return answer(call) if thinks(call) else answered.wait(20) and call.reply({"error": {}}, 500)

    router = serve(thinking(replica(), fail_later), reasoning=LOOP)
    assert router.send(easy(1)).status == 200
    assert router.metric("reckon_comparisons_total") == 0
    answered.set()
    (record,) = router.audit(1)
    assert (record["status"], record["outcome"], record["comparison"]) == (200, "answered", "failed")


@pytest.mark.parametrize(("verdict", "result"), [("SAME", "same"), ("DIFFERENT", "changed"), ("UNSURE", "changed")])
def test_free_text_goes_to_the_judge_and_doubt_counts_as_a_change(serve, replica, verdict, result):
    writer = thinking(replica(), lambda call: say(call, "Take the train." if thinks(call) else "Go by rail."))
    judge = thinking(replica("Qwen/Qwen3-4B"), lambda call: say(call, verdict))
    models = [{"name": MODEL, "replicas": [writer.url]}, {"name": "Qwen/Qwen3-4B", "replicas": [judge.url]}]
    router = serve(models=models, reasoning={**LOOP, "judge": "Qwen/Qwen3-4B"})
    send_all(router, [chat("How should I travel?")])
    assert router.audit(1)[0]["comparison"] == result
    (asked,) = judge.calls
    assert not thinks(asked) and b"Go by rail." in asked.body and b"Take the train." in asked.body


def test_shadow_mode_changes_nothing_and_shows_what_would_be_saved(serve, replica):
    router = serve(thinking(replica()), reasoning={**LOOP, "drafts": "auto"}, shadow=True, guards=UNGUARDED)
    replies = send_all(router, mixed(260))
    assert all(reply.json()["usage"]["completion_tokens"] == 1000 for reply in replies)
    loop = loops(router)["anonymous"]
    assert 0.2 < loop["saved"]["mean"] < 0.45 and loop["without_thinking"] > 0.3


def test_the_estimated_saving_stays_within_the_output_limit(serve, replica):
    router = serve(thinking(replica()))
    send_all(router, [{**riddle(number), "max_tokens": 60} for number in range(9)])
    router.audit(9)
    assert router.metric("reckon_saved_tokens_estimated") == 9 * (60 - 20)


def test_feedback_is_taken_for_a_tenants_own_requests_only(serve, replica):
    router = serve(thinking(replica()), reasoning=LOOP, **tenants("a", "b"))
    (reply,) = send_all(router, [riddle(1)], headers=key_of("a"))
    await_comparisons(router, 1, "a")
    grade = {"request_id": reply.headers["x-request-id"], "correct": True}

    def post(body, tenant):
        return router.send(body, "/reckon/feedback", headers=key_of(tenant) if tenant else None).status

    assert [post(grade, None), post(grade, "b"), post({**grade, "request_id": "other"}, "a")] == [401, 404, 404]
    assert [post({**grade, "correct": "yes"}, "a"), post(b"[", "a")] == [400, 400]
    assert loops(router)["a"]["grades"] == 0
    assert [post(grade, "a"), post(grade, "a")] == [204, 204]
    assert loops(router)["a"]["grades"] == 1


def test_what_is_learnt_outlasts_a_restart_but_not_forget(serve, replica, tmp_path):
    server = thinking(replica())
    config = {"reasoning": LOOP, "guards": UNGUARDED, "state": str(tmp_path / "state.json"), **tenants("a", "b")}
    router = serve(server, **config)
    for name in "ab":
        send_all(router, mixed(WARM_UP + 60), headers=key_of(name))
    before, cost = loops(router), dry_run(router, tenant="a")["cost"]
    router.stop()
    learned = tmp_path / "state.learned.safetensors"
    assert not any(word in learned.read_bytes() for word in (b"riddle", b"colour", SECRET.encode()))

    router = serve(server, **config)
    assert [loops(router)["a"][key] for key in ("loss", "saved")] == [before["a"][key] for key in ("loss", "saved")]
    assert dry_run(router, tenant="a")["cost"] == cost
    assert "off" in modes(send_all(router, map(easy, range(10)), headers=key_of("a")))
    size = learned.stat().st_size
    assert router.api("forget", "a").status == 200
    eventually(lambda: learned.stat().st_size < 0.6 * size)
    router.kill()
    assert set(loops(serve(server, **config))) == {"b"}


def test_a_damaged_file_is_named_and_left_as_it_is(tmp_path):
    learned = tmp_path / "state.learned.safetensors"
    learned.write_bytes(b"damaged")
    config = {"reasoning": LOOP, "state": "state.json", "classifier": {"encoder": "off"}}
    (tmp_path / "reckon.yaml").write_text(json.dumps(config))
    done = run("serve", "--config", tmp_path / "reckon.yaml", "--demo", "--listen", "0", "--admin", "0")
    assert done.returncode == 1 and str(learned) in done.stderr and "learn afresh" in done.stderr
    assert learned.read_bytes() == b"damaged"


@pytest.mark.parametrize("form", [int, str])
def test_recorded_pairs_are_replayed_with_every_extra_call(tmp_path, form):
    def sample(tokens):
        return [{"answer": "A", "correct": True, "tokens": form(tokens)}]

    rows = [{"prompt": f"Which one is {n}?", "drafts": sample(100), "thinks": sample(400)} for n in range(40)]
    (tmp_path / "pairs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (tmp_path / "c.yaml").write_text("classifier: {encoder: off}")
    done = run("eval", tmp_path / "pairs.jsonl", "--online", "--seeds", 1, "--json", "--config", tmp_path / "c.yaml")
    (row,) = json.loads(done.stdout)["rows"]
    # All are within the warm-up, so each is also asked without thinking, and the first eight once more with it.
    assert (row["points_lost"], row["saved"]) == (0, pytest.approx(-(40 * 100 + 8 * 400) / (40 * 400)))


def test_a_dry_run_teaches_nothing(serve, replica):
    router = serve(thinking(replica()), reasoning=LOOP)
    assert dry_run(router)["why"] == "warming_up"
    settle(router)
    assert loops(router) == {}
