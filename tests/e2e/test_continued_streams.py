"""Streams that go on from another replica."""

import json
import time

import pytest
from fake_replica import event
from harness import MODEL, chat, eventually, key_of, read_until, tenants

# Each token's id is its place here. The empty ones are a tag, and the first half of a character.
TOKENS = [("reasoning", text) for text in ["Let", " me", " see.", ""]]
TOKENS += [("content", text) for text in ["It", " is ", "", "é", "clair", ", ", "I", " think."]]
PROMPT = [900, 901, 902]
USAGE = {"stream_options": {"include_usage": True}}


class Writer:
    """Answers as vLLM does. The first calls end as `deaths` says: after so many tokens, and how."""

    def __init__(self, *deaths, gives_ids=True, takes_ids=True, pause=0):
        self.deaths, self.gives_ids, self.takes_ids, self.pause, self.bodies = (
            list(deaths),
            gives_ids,
            takes_ids,
            pause,
            [],
        )

    def __call__(self, call):
        body = call.json()
        self.bodies.append(body)
        is_chat, has_ids = "messages" in body, self.gives_ids and body.get("return_token_ids")
        given = (body.get("kv_transfer_params") or {}).get("prompt_token_ids") if is_chat else body["prompt"]
        prompt = given if self.takes_ids and isinstance(given, list) else PROMPT
        thinks = is_chat and body["chat_template_kwargs"]["enable_thinking"]
        tokens = [(n, *token) for n, token in enumerate(TOKENS) if thinks or token[0] == "content"]
        done = len(prompt) - len(PROMPT)
        assert prompt == PROMPT + [token[0] for token in tokens[:done]]
        if body.get("continue_final_message"):
            text, whole = body["messages"][-1]["content"], "".join(token[2] for token in tokens)
            assert body["add_generation_prompt"] is False and text == text.rstrip() and whole.startswith(text)
            tokens, prompt = [(0, "content", letter) for letter in whole[len(text) :]], PROMPT + [0] * 2
        tokens = tokens[done:][: body.get("max_tokens")]
        base = {
            "id": f"chatcmpl-{call.number}",
            "object": "chat.completion.chunk",
            "created": call.number,
            "model": MODEL,
        }
        ids = {"prompt_token_ids": prompt if has_ids else None}
        chunks = [{"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}], **ids}] if is_chat else []
        for token in tokens:
            choice = {"delta": {token[1]: token[2]} if token[2] else {}} if is_chat else {"text": token[2]}
            choice |= {"token_ids": [token[0]] if has_ids else None, "index": 0, **({} if chunks else ids)}
            chunks.append({"choices": [choice | {"finish_reason": "stop" if token is tokens[-1] else None}]})
        usage = {
            "prompt_tokens": len(prompt),
            "completion_tokens": len(tokens),
            "total_tokens": len(prompt) + len(tokens),
        }
        chunks += [{"choices": [], "usage": usage}] if body.get("stream_options") else []
        count, how = self.deaths.pop(0) if self.deaths else (None, None)
        call.begin_stream()
        for chunk in chunks[: None if count is None else count + is_chat]:
            call.chunk(event(base | chunk))
            time.sleep(self.pause)
        if how == "killed":
            call.hang_up()
        if how:
            call.chunk(event(ENDINGS[how]))
        call.chunk(event("[DONE]"))
        call.chunk(b"")


ENDINGS = {
    "error": {"error": {"message": "the engine is dead", "code": 500}},
    "aborted": {"choices": [{"index": 0, "delta": {}, "finish_reason": "abort"}]},
}


@pytest.fixture
def start(serve, replica):
    def start(writer, replicas=3, thinks=True, **config):
        servers = [replica() for _ in range(replicas)]
        for server in servers:
            server.behaviour = writer
        config = {
            "retries": {"continue_streams": "on"},
            "reasoning": {"mode": "always" if thinks else "never"},
            **config,
        }
        router = serve(*servers, **config)
        router.servers = servers
        return router

    return start


def read(body):
    """The stream's thinking, its text and its chunks."""
    *lines, last = [line[6:] for line in body.decode().splitlines() if line.startswith("data: ")]
    chunks = [json.loads(line) for line in lines + ([] if last == "[DONE]" else [last])]
    choices = [choice for chunk in chunks for choice in chunk.get("choices", [])]
    deltas = [choice.get("delta", {"content": choice.get("text")}) for choice in choices]
    return *("".join(delta.get(key) or "" for delta in deltas) for key in ("reasoning", "content")), chunks


def is_whole(reply, thinking="Let me see."):
    thought, text, chunks = read(reply.body)
    assert (thought, text) == (thinking, "It is éclair, I think.")
    assert len({(chunk["id"], chunk["created"]) for chunk in chunks}) == 1
    assert (reply.body.count(b"[DONE]"), reply.body.count(b'"stop"')) == (1, 1)
    assert reply.body.count(b'"assistant"') <= 1 and b'_ids": [' not in reply.body and b'_ids":[' not in reply.body
    return [chunk["usage"] for chunk in chunks if "usage" in chunk]


@pytest.mark.parametrize("how", ["killed", *ENDINGS])
def test_a_stream_that_breaks_at_any_token_ends_whole_with_one_total(start, how):
    writer = Writer()
    router = start(writer, health={"failures": 1000}, **tenants("a"))
    for count in range(len(TOKENS) + 1):
        writer.deaths = [(count, how)]
        usages = is_whole(router.send(chat(stream=True, **USAGE), headers=key_of("a")))
        assert usages == [{"prompt_tokens": 3, "completion_tokens": 12, "total_tokens": 15}], count
    records = router.audit(len(TOKENS) + 1)
    assert {(r["outcome"], r["input_tokens"], r["output_tokens"]) for r in records} == {("answered", 3, 12)}
    assert len({body["cache_salt"] for body in writer.bodies}) == 1
    assert router.metric("reckon_retries_total", cause="stream") == len(TOKENS)


def test_it_moves_again_with_its_limits_lowered_and_the_sdk_sees_one_reply(start):
    writer = Writer((2, "killed"), (3, "killed"))
    router = start(writer)
    with router.openai.chat.completions.stream(**chat(), max_tokens=100, extra_body={"min_tokens": 4}) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.role, message.content) == ("assistant", "It is éclair, I think.")
    assert [(body["max_tokens"], body["min_tokens"]) for body in writer.bodies] == [(100, 4), (98, 2), (95, 0)]


def test_completions_go_on_from_their_ids(start):
    writer = Writer((3, "killed"))
    is_whole(start(writer).send({"prompt": "Well?", "stream": True}, "/v1/completions"), thinking="")
    assert (writer.bodies[1]["prompt"], writer.bodies[1]["max_tokens"]) == ([*PROMPT, 4, 5], 14)


def test_without_ids_an_answer_goes_on_from_its_text(start):
    writer = Writer((2, "killed"), gives_ids=False)
    [usage] = is_whole(start(writer, thinks=False).send(chat(stream=True, **USAGE)), thinking="")
    assert usage["prompt_tokens"] == len(PROMPT)


def is_broken_off(reply):
    thought, text, chunks = read(reply.body)
    return "error" in chunks[-1] and "Let me see.".startswith(thought) and "It is éclair".startswith(text)


@pytest.mark.parametrize(
    "writer", [{"takes_ids": False}, {"gives_ids": False}], ids=["ids_ignored", "thinking_as_text"]
)
def test_nothing_is_repeated_where_the_next_replica_cannot_go_on(start, writer):
    router = start(Writer((2, "killed"), **writer))
    assert is_broken_off(router.send(chat(stream=True)))
    assert router.audit(1)[0]["outcome"] == "stream_broken"


def test_a_request_that_kills_replicas_reaches_only_so_many(start):
    writer = Writer(*[(1, "error")] * 9)
    reply = start(writer, replicas=5).send(chat(stream=True))
    assert is_broken_off(reply) and b"the engine is dead" in reply.body and len(writer.bodies) == 3


def test_a_request_with_state_beyond_its_tokens_gets_the_error(start):
    writer = Writer()
    router = start(writer, health={"failures": 1000})
    for fields in [
        {"n": 2},
        {"seed": 1},
        {"stop": ["x"]},
        {"presence_penalty": 1},
        {"logprobs": True},
        {"response_format": {"type": "json_object"}},
        {"structured_outputs": {"regex": "a+"}},
        {"tool_choice": "required"},
        {"include_reasoning": False},
    ]:
        writer.deaths, writer.bodies = [(2, "killed")], []
        assert is_broken_off(router.send(chat(stream=True, **fields))), fields
        assert len(writer.bodies) == 1 and "return_token_ids" not in writer.bodies[0]


def test_a_tool_call_that_has_begun_is_not_continued(start):
    def calls_a_tool(call):
        call.begin_stream()
        delta = {"tool_calls": [{"index": 0, "function": {"name": "ls", "arguments": "{"}}]}
        call.chunk(event({"prompt_token_ids": PROMPT, "choices": [{"delta": delta, "token_ids": [1]}]}))
        call.hang_up()

    router = start(calls_a_tool)
    assert is_broken_off(router.send(chat(stream=True)))
    assert sum(len(server.calls) for server in router.servers) == 1


def test_it_is_off_by_default(start):
    writer = Writer((2, "killed"))
    assert is_broken_off(start(writer, retries={}).send(chat(stream=True)))
    assert "return_token_ids" not in writer.bodies[0]


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_drained_replicas_stream_moves_when_the_time_is_up_if_it_can(start, replicas):
    writer = Writer(pause=0.15)
    router = start(writer, replicas, timeouts={"drain": "200ms"})
    with router.begin(chat(stream=True)) as connection:
        seen = read_until(connection, b"Let")
        [first] = [server for server in router.servers if server.calls]
        router.api("drain", first.url)
        eventually(lambda: not router.metric("reckon_replica_in_flight", replica=first.url))
        seen += read_until(connection, b"[DONE]")
    assert read(seen)[:2] == ("Let me see.", "It is éclair, I think.")
    assert len(writer.bodies) == replicas and router.audit(2)[1]["outcome"] == "answered"
