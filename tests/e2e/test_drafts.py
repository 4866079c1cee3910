"""A client sees one ordinary reply, whether it was a draft, followed a rejected one or followed runaway thinking."""

import pytest
from fake_replica import event
from harness import MODEL
from thinking_replica import (
    PATHS,
    answer,
    chat_reply,
    chunks_of,
    easy,
    look_alike,
    look_alikes,
    loops,
    send_all,
    thinking,
    thinks,
)

DRAFTS = {"reasoning": {"max_loss": 2, "drafts": "auto"}, "guards": {"pii": "off", "injection": "off"}}
CIRCLES = "Wait, let me check that once more. " * 120


def first_with(why, router, make_body, **options):
    """A few requests near the threshold go either way."""
    replies = (send_all(router, [make_body(number)], **options)[0] for number in range(1000, 1010))
    return next(reply for reply in replies if reply.headers["x-reckon-why"] == why)


def calls_for(reply, servers):
    name = reply.headers["x-request-id"]
    calls = [call for server in servers for call in server.calls if call.headers["x-request-id"].startswith(name)]
    return sorted(calls, key=lambda call: call.number)


@pytest.mark.parametrize(
    ("api", "shell"), [*((api, "http") for api in PATHS), ("chat", "duplex"), ("chat", "buffered")]
)
def test_a_sure_draft_is_served_and_an_unsure_one_is_thought_over_on_the_same_replica(serve, replica, api):
    servers = [thinking(replica()), thinking(replica())]
    router = serve(*servers, scheduling={"policy": "round_robin"}, **DRAFTS)
    send_all(router, look_alikes(250, api), path=PATHS[api])
    assert loops(router)["anonymous"]["drafts"]
    for stream in (False, True):
        sure = first_with("draft", router, lambda n, s=stream: look_alike(n, False, api, stream=s), path=PATHS[api])
        assert sure.headers["x-reckon-reasoning"] == "off"
        assert b'"A"' in sure.body and b"top_logprobs" not in sure.body
        assert sure.headers["content-type"].startswith("text/event-stream" if stream else "application/json")

        thought = first_with(
            "draft_rejected", router, lambda n, s=stream: look_alike(n, True, api, stream=s), path=PATHS[api]
        )
        assert thought.headers["x-reckon-reasoning"] == "on"
        assert b'"A"' in thought.body and b"Maybe" not in thought.body
        draft, second, *_ = calls_for(thought, servers)
        assert (thinks(draft), thinks(second), second.replica) == (False, True, draft.replica)
        assert "logprobs" not in second.json()


def test_a_client_keeps_the_logprobs_that_it_asked_for_and_a_failed_draft_costs_it_nothing(serve, replica):
    server = thinking(replica())
    router = serve(server, **DRAFTS)
    send_all(router, look_alikes(250))
    own = first_with("draft", router, lambda number: look_alike(number, False, logprobs=True))
    assert own.json()["choices"][0]["logprobs"]["content"][0]["token"] == "A"

    server.behaviour = lambda call: call.reply({"error": {}}, 400) if "logprobs" in call.json() else answer(call)
    assert b'"A"' in send_all(router, [look_alike(1, False)])[0].body
    server.behaviour = lambda call: answer(call) if thinks(call) else call.reply({"error": {}}, 500)
    assert b'"A"' in send_all(router, [look_alike(2, False)])[0].body


def test_no_draft_is_made_where_the_switch_would_cost_more_cache_than_it_saves(serve, replica):
    server = thinking(replica())
    switch = {"off": {"kwargs": {"enable_thinking": False}}, "on": {"kwargs": {"enable_thinking": True}}}
    models = [{"name": MODEL, "replicas": [server.url], "family": "house", "context": 1_000_000}]
    router = serve(models=models, families=[{"name": "house", "flip": "head", **switch}], **DRAFTS)
    send_all(router, look_alikes(250))
    first_with("draft", router, lambda number: look_alike(number, False))
    long = look_alike(1, False)
    long["messages"][0]["content"] = "A long manual. " * 20_000
    assert not send_all(router, [long])[0].headers["x-reckon-why"].startswith("draft")


def run_away(call):
    if not thinks(call):
        return answer(call)
    whole, events = chat_reply(call, "", CIRCLES, 4000)
    if not call.json().get("stream"):
        whole["choices"][0]["finish_reason"] = "length"
        return call.reply(whole)
    call.begin_stream()
    call.chunk(events[0] + event({"id": whole["id"], "choices": [{"index": 0, "delta": {"reasoning": "Wait"}}]}))
    return call.await_close()


def test_a_stream_whose_thinking_repeats_itself_goes_on_with_an_answer(serve, replica):
    server = thinking(replica(), run_away)
    router = serve(server, reasoning={"max_loss": 1})
    with router.openai.chat.completions.stream(**easy(1)) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.role, message.content) == ("assistant", "A")
    assert server.closed_by_router.wait(10)
    reply = router.send({**easy(2), "stream": True})
    assert len({chunk["id"] for chunk in chunks_of(reply)}) == 1 and reply.body.count(b"[DONE]") == 1
    assert {(record["why"], record["outcome"]) for record in router.audit(2)} == {("runaway", "answered")}


def test_a_whole_reply_that_ran_away_is_asked_again_but_not_if_the_client_chose_to_think(serve, replica):
    router = serve(thinking(replica(), run_away), reasoning={"max_loss": 1})
    assert router.send(easy(1)).json()["choices"][0]["message"]["content"] == "A"
    assert router.send({**easy(2), "reasoning_effort": "high"}).json()["choices"][0]["finish_reason"] == "length"


def test_a_budget_is_learnt_from_the_lengths_of_thinking(serve, replica):
    server = thinking(replica())
    models = [{"name": MODEL, "replicas": [server.url], "budget": True}]
    router = serve(models=models, reasoning={"max_loss": 20}, guards=DRAFTS["guards"])
    send_all(router, map(easy, range(60)))
    budgets = [
        call.json().get("thinking_token_budget") for call in server.calls if call.headers["x-request-id"].isalnum()
    ]
    assert budgets[0] is None and 1000 < budgets[-1] < 1300
