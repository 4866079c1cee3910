"""Clients of one API in front of replicas that speak another, through the official SDKs."""

import json

import anthropic
import openai
import pytest
from fake_replica import behave, event, typed_event
from harness import MODEL, chat, key_of, read_until, tenants

WEATHER = {"type": "object", "properties": {"city": {"type": "string"}}}
USAGE = {"prompt_tokens": 30, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 16}}
PIXEL = "iVBORw0KGgo="
OVERFLOW = {"error": {"message": "This model's maximum context length is 4096 tokens.", "code": 400}}


def chunk(delta, finish=None):
    return event({"model": MODEL, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def calling(name, arguments):
    """A replica of Chat Completions alone, which thinks, says a word and calls a tool."""

    def answer(call):
        if call.target != "/v1/chat/completions":
            return call.reply({"detail": "Not Found"}, 404)
        function = {"name": name or call.json()["tools"][0]["function"]["name"], "arguments": arguments}
        tool_call = {"index": 0, "id": "call_1", "type": "function", "function": function}
        message = {"reasoning": "Hmm.", "content": "Wait.", "tool_calls": [tool_call]}
        if not call.json().get("stream"):
            return call.reply({"choices": [{"message": message, "finish_reason": "stop"}], "usage": USAGE})
        return call.stream([chunk(message), chunk({}, "stop"), event({"choices": [], "usage": USAGE}), event("[DONE]")])

    return answer


@pytest.fixture
def front(serve, replica):
    """A router, and the one replica behind it, of a model that speaks these APIs."""

    def start(behaviour=behave, apis=("chat",), model=None, **config):
        server = replica()
        server.behaviour = behaviour
        router = serve(models=[{"name": MODEL, "replicas": [server.url], "apis": apis, **(model or {})}], **config)
        router.anthropic = anthropic.Anthropic(base_url=router.url, api_key="key-a", max_retries=0)
        return router, server

    return start


def message_from(router, streams, **request):
    request = {"model": "auto", "max_tokens": 2000, "messages": chat()["messages"], **request}
    if not streams:
        return router.anthropic.messages.create(**request)
    with router.anthropic.messages.stream(**request) as stream:
        return stream.get_final_message()


def response_from(router, streams, **request):
    request = {"model": "auto", "input": "Hello!", **request}
    if not streams:
        return router.openai.responses.create(**request)
    with router.openai.responses.stream(**request) as stream:
        return stream.get_final_response()


@pytest.mark.both_shells
@pytest.mark.parametrize("streams", [False, True])
def test_messages_get_thinking_text_a_call_and_usage_from_chat(front, streams):
    router, _ = front(calling("", '{"city": "Oslo"}'))
    name = "mcp__" + "weather" * 12
    message = message_from(router, streams, tools=[{"name": name, "input_schema": WEATHER}])
    thinking, text, call = message.content
    assert (thinking.thinking, text.text, bool(thinking.signature)) == ("Hmm.", "Wait.", True)
    assert (call.id, call.name, call.input, message.stop_reason) == ("call_1", name, {"city": "Oslo"}, "tool_use")
    usage = message.usage
    assert (usage.input_tokens, usage.cache_read_input_tokens, usage.output_tokens) == (14, 16, 7)
    [record] = router.audit(1)
    assert (record["input_tokens"], record["cached_tokens"], record["output_tokens"]) == (30, 16, 7)


def test_a_messages_conversation_reaches_chat_in_the_order_that_templates_need(front):
    router, server = front(**tenants("a"))
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    uses = [{"type": "tool_use", "id": name, "name": "look", "input": {"at": name}} for name in "xy"]
    results = [
        {"type": "tool_result", "tool_use_id": "x", "content": [{"type": "text", "text": "seen"}, image]},
        {"type": "tool_result", "tool_use_id": "y", "content": "nothing"},
    ]
    message_from(
        router,
        False,
        system=[{"type": "text", "text": "x-anthropic-billing-header: 1"}, {"type": "text", "text": "Be brief."}],
        messages=[
            {"role": "user", "content": "Look."},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "Where?", "signature": "s"}, *uses]},
            {"role": "user", "content": [*results, {"type": "text", "text": "Well?"}]},
        ],
        tools=[{"name": "look", "input_schema": WEATHER}],
        tool_choice={"type": "any", "disable_parallel_tool_use": True},
        stop_sequences=["END"],
        thinking={"type": "disabled"},
        extra_body={"a_field_of_next_year": 1},
    )
    sent = server.calls[0].json()
    calls = [
        {"id": name, "type": "function", "function": {"name": "look", "arguments": f'{{"at":"{name}"}}'}}
        for name in "xy"
    ]
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
    assert sent.pop("messages") == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Look."},
        {"role": "assistant", "content": "", "reasoning_content": "Where?", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "x", "content": "seen"},
        {"role": "tool", "tool_call_id": "y", "content": "nothing"},
        {"role": "user", "content": [picture, {"type": "text", "text": "Well?"}]},
    ]
    assert len(sent.pop("cache_salt")) > 20
    assert sent == {
        "model": MODEL,
        "max_tokens": 2000,
        "stop": ["END"],
        "tools": [{"type": "function", "function": {"name": "look", "parameters": WEATHER}}],
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "chat_template_kwargs": {"enable_thinking": False},
    }


@pytest.mark.parametrize(("family", "role"), [("qwen3", "system"), ("qwen3.5", "user")])
def test_a_later_system_message_keeps_its_place(front, family, role):
    router, server = front(model={"family": family})
    turns = [{"role": "user", "content": "Hi"}, {"role": "system", "content": "It is noon."}]
    assert router.send(chat(messages=turns, max_tokens=9), "/v1/messages").status == 200
    assert server.calls[0].json()["messages"][1] == {"role": role, "content": "It is noon."}


@pytest.mark.parametrize("streams", [False, True])
def test_responses_get_their_items_from_chat_and_reckon_still_decides(front, streams):
    router, server = front(calling("", '{"city": "Oslo"}'), reasoning={"mode": "never"})
    tool = {"type": "function", "name": "weather", "parameters": WEATHER, "strict": False}
    response = response_from(router, streams, instructions="Be brief.", tools=[tool, {"type": "web_search"}])
    thinking, _, call = response.output
    assert (thinking.content[0].text, response.output_text, response.status) == ("Hmm.", "Wait.", "completed")
    assert (call.call_id, call.name, json.loads(call.arguments)) == ("call_1", "weather", {"city": "Oslo"})
    assert (response.usage.total_tokens, response.usage.input_tokens_details.cached_tokens) == (37, 16)
    sent = server.calls[0].json()
    assert [turn["role"] for turn in sent["messages"]] == ["system", "user"]
    assert (len(sent["tools"]), sent["chat_template_kwargs"]) == (1, {"enable_thinking": False})


PATCH = {"type": "custom", "name": "apply_patch"}
GROUP = {"type": "namespace", "name": "mcp__docs", "tools": [{"type": "function", "name": "find"}]}
SEARCH = {"type": "tool_search", "execution": "client", "parameters": WEATHER}


@pytest.mark.parametrize(
    ("tool", "sent_name", "item"),
    [
        (PATCH, "apply_patch", {"type": "custom_tool_call", "name": "apply_patch", "input": "a\nb"}),
        (GROUP, "mcp__docs__find", {"type": "function_call", "namespace": "mcp__docs", "name": "find"}),
        (SEARCH, "tool_search", {"type": "tool_search_call", "arguments": {"input": "a\nb"}}),
    ],
)
def test_codexs_kinds_of_tool_are_mapped_there_and_back(front, tool, sent_name, item):
    router, server = front(calling("", '{"input": "a\\nb"}'))
    turns = [{"type": "additional_tools", "tools": [tool]}, {"role": "user", "content": "Go."}]
    thinking, text, call = router.send({"input": turns}, "/v1/responses").json()["output"]
    assert item.items() <= call.items()
    result = {"type": call["type"] + "_output", "call_id": "call_1", "output": "done"}
    result = {"type": "tool_search_output", "call_id": "call_1", "tools": []} if tool is SEARCH else result
    assert router.send({"input": [*turns, thinking, text, call, result]}, "/v1/responses").status == 200
    _, answer, tool_turn = server.calls[1].json()["messages"]
    [sent] = answer["tool_calls"]
    assert (answer["reasoning_content"], answer["content"], tool_turn["tool_call_id"]) == ("Hmm.", "Wait.", "call_1")
    assert (sent["function"]["name"], json.loads(sent["function"]["arguments"])) == (sent_name, {"input": "a\nb"})


def as_anthropic(call):
    assert (call.headers["x-api-key"], call.headers["anthropic-version"]) == ("hosted", "2023-06-01")
    use = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Oslo"}}
    usage = {"input_tokens": 14, "cache_read_input_tokens": 16, "output_tokens": 7}
    message = {"model": "claude", "content": [{"type": "text", "text": "Wait."}, use], "usage": usage}
    if not call.json().get("stream"):
        return call.reply(message | {"stop_reason": "tool_use"})
    return call.stream(
        [
            typed_event("message_start", message=message | {"content": [], "usage": usage | {"output_tokens": 1}}),
            typed_event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
            typed_event("content_block_delta", index=0, delta={"type": "text_delta", "text": "Wait."}),
            typed_event("ping"),
            typed_event("content_block_start", index=1, content_block=use | {"input": {}}),
            typed_event("content_block_delta", index=1, delta={"partial_json": json.dumps(use["input"])}),
            typed_event("message_delta", delta={"stop_reason": "tool_use"}, usage={"output_tokens": 7}),
            typed_event("message_stop"),
        ]
    )


@pytest.fixture
def hosted_fallback(serve, replica):
    own, hosted = replica(), replica("claude-sonnet-4-6")
    own.behaviour, hosted.behaviour = lambda call: call.reply({}, 500), as_anthropic
    fallback = {"name": "claude-sonnet-4-6", "replicas": [hosted.url], "server": "anthropic", "api_key": "hosted"}
    models = [{"name": MODEL, "replicas": [own.url], "fallback": fallback["name"]}, fallback | {"apis": ["messages"]}]
    return serve(models=models), hosted


@pytest.mark.parametrize("streams", [False, True])
def test_chat_falls_back_to_a_hosted_model_that_speaks_messages(hosted_fallback, streams):
    router, hosted = hosted_fallback
    call = {"id": "functions.weather:0", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    turns = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}]},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "rain"},
    ]
    request = chat(messages=turns, tools=[{"type": "function", "function": {"name": "weather"}}], stop="END")
    if streams:
        with router.openai.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
            reply = stream.get_final_completion()
    else:
        reply = router.openai.chat.completions.create(**request)
    [choice] = reply.choices
    assert (choice.message.content, choice.finish_reason) == ("Wait.", "tool_calls")
    assert json.loads(choice.message.tool_calls[0].function.arguments) == {"city": "Oslo"}
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (30, 7)
    sent = hosted.calls[0].json()
    image, use, result = (turn["content"][0] for turn in sent["messages"])
    assert (image["source"]["data"], use["id"], result["tool_use_id"]) == (PIXEL, *["functions_weather_0"] * 2)
    assert (sent["system"][0]["text"], sent["stop_sequences"], sent["max_tokens"]) == ("Be brief.", ["END"], 8192)
    assert "stream_options" not in sent


def test_responses_reach_a_model_that_speaks_only_messages(hosted_fallback):
    router, _ = hosted_fallback
    assert response_from(router, True, model="claude-sonnet-4-6").output[1].call_id == "toolu_1"


def test_a_fallback_that_cannot_take_a_request_leaves_the_first_error(hosted_fallback):
    router, hosted = hosted_fallback
    assert router.send(chat(n=2)).status == 500
    refused = router.send(chat(n=2, model="claude-sonnet-4-6"))
    assert (refused.status, "`n`" in refused.error(), hosted.calls) == (400, True, [])


@pytest.mark.parametrize(
    ("path", "fields", "name"),
    [
        ("/v1/messages", {"tools": [{"type": "web_search_20250305", "name": "s"}]}, "web_search_20250305"),
        ("/v1/messages", {"messages": [{"role": "user", "content": [{"type": "document"}]}]}, "document"),
        ("/v1/responses", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("/v1/responses", {"tools": [{"type": "file_search"}]}, "file_search"),
        ("/v1/responses", {"input": [{"type": "item_reference"}]}, "item_reference"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name(front, path, fields, name):
    router, server = front()
    reply = router.send(chat(**fields), path)
    assert (reply.status, name in reply.error(), server.calls) == (400, True, [])


def test_an_api_that_the_replica_speaks_passes_untouched(front):
    router, server = front(apis=["chat", "messages"], reasoning={"mode": "passthrough"})
    body = f'{{ "model": "{MODEL}", "messages": [], "unknown": 1.50 }}'.encode()
    assert router.send(body, "/v1/messages").status == 200
    assert (server.calls[0].target, server.calls[0].body) == ("/v1/messages", body)


@pytest.mark.parametrize(("status", "count"), [(200, 77), (404, 104), (400, 104)])
def test_tokens_are_counted_by_the_replica_or_else_estimated(front, status, count):
    router, server = front(lambda call: call.reply({"count": 77} if status == 200 else {}, status))
    counted = router.anthropic.messages.count_tokens(model="auto", messages=chat("word " * 80)["messages"])
    assert (counted.input_tokens, server.calls[0].target) == (count, "/tokenize")


def test_a_broken_stream_is_never_a_success(front):
    def break_off(call):
        call.begin_stream()
        call.chunk(chunk({"content": "Half"}))
        call.hang_up()

    router, _ = front(break_off)
    with pytest.raises(anthropic.APIError, match="before its answer was complete"):
        message_from(router, True)
    with pytest.raises(openai.APIError, match="before its answer was complete"):
        response_from(router, True)
    assert b"event: response.failed" in router.send({"input": "Hi", "stream": True}, "/v1/responses").body


def test_a_whole_reply_that_was_given_up_is_an_error(front):
    router, _ = front(lambda call: call.reply({"choices": [{"message": {"content": "Ha"}, "finish_reason": "abort"}]}))
    assert router.send({"input": "Hi"}, "/v1/responses").status == 502


def test_a_call_with_malformed_arguments_is_not_one_to_run(front):
    router, _ = front(calling("remove", '{"path": oops'))
    assert [block.type for block in message_from(router, False).content] == ["thinking", "text", "text"]


def test_what_is_held_back_from_a_client_that_leaves_is_charged(front):
    def patch_without_end(call):
        call.begin_stream()
        pieces = [{"name": "apply_patch", "arguments": '{"input": "'}, *[{"arguments": "x"}] * 99]
        call.chunk(b"".join(chunk({"tool_calls": [{"index": 0, "function": piece}]}) for piece in pieces))
        call.chunk(b": sent\n\n")
        call.await_close()

    router, _ = front(patch_without_end, database="reckon.db")
    with router.begin({"input": "Hi", "tools": [PATCH], "stream": True}, "/v1/responses") as connection:
        read_until(connection, b"custom_tool_call")
    router.audit(1)
    # The client was sent three events, and may have left before the router had read all of the hundred.
    assert router.api("usage").json()["rows"][0]["output_tokens"] > 10


@pytest.mark.parametrize(
    ("family", "fields", "sent"),
    [
        ("claude-effort", {"reasoning_effort": "low"}, {"output_config": {"effort": "low"}}),
        ("claude", {"reasoning_effort": "low"}, {"thinking": {"type": "adaptive"}}),
        ("claude", {"reasoning_effort": "low", "temperature": 0.2}, {}),
    ],
)
def test_a_clients_effort_is_written_as_the_family_takes_it(front, family, fields, sent):
    router, server = front(apis=["messages"], model={"family": family})
    assert router.send(chat(**fields)).status == 200
    assert {
        name: value for name, value in server.calls[0].json().items() if name in ("thinking", "output_config")
    } == sent


def test_an_aliased_output_limit_is_lowered_only_where_it_does_not_fit(serve, replica):
    first, second = replica(), replica("small")
    first.behaviour = lambda call: call.reply({}, 500)
    large = {"name": MODEL, "replicas": [first.url], "aliases": ["x"], "context": 131_072, "fallback": "small"}
    router = serve(models=[large, {"name": "small", "replicas": [second.url], "context": 110_000}])
    assert router.send(chat("word" * 80_000, model="x", max_tokens=32_000)).status == 200
    assert (first.calls[0].json()["max_tokens"], 19_000 < second.calls[0].json()["max_tokens"] <= 20_000) == (
        32_000,
        True,
    )


def test_a_replicas_error_keeps_its_status_in_the_clients_shape(front):
    router, _ = front(lambda call: call.reply({"error": {"message": "Slow down.", "code": 429}}, 429))
    reply = router.send(chat(), "/v1/messages")
    assert reply.status == 429
    assert reply.json() == {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down."}}


@pytest.mark.parametrize("apis", [["chat"], ["messages", "responses"]])
def test_an_overflow_is_reported_as_agents_need_it(front, apis):
    router, _ = front(lambda call: call.reply(OVERFLOW, 400), apis)
    for streams in (False, True):
        with pytest.raises(anthropic.BadRequestError, match="prompt is too long: This model's maximum"):
            message_from(router, streams)
    whole = router.send({"input": "Hi"}, "/v1/responses")
    assert (whole.status, whole.json()["error"]["code"]) == (400, "context_length_exceeded")
    stream = router.send({"input": "Hi", "stream": True}, "/v1/responses")
    last = json.loads(stream.body.rpartition(b"data: ")[2])
    assert (last["type"], last["response"]["error"]["code"]) == ("response.failed", "context_length_exceeded")


def test_masked_values_come_back_through_a_translation(front, cached_encoder):
    def repeat(call):
        said = call.json()["messages"][0]["content"]
        call.stream([*(chunk({"content": letter}) for letter in said), event("[DONE]")])

    router, server = front(repeat, guards={"pii": "mask"}, classifier={})
    message = message_from(router, True, messages=chat("Write to odile@example.com today.")["messages"])
    assert message.content[0].text == "Write to odile@example.com today."
    assert b"odile" not in server.calls[0].body


def test_an_alias_names_a_model_within_the_tenants_bounds(serve, replica):
    large, small = replica(), replica("small")
    models = [
        {"name": MODEL, "replicas": [large.url], "aliases": ["claude-*", "GPT-4o", "*"]},
        {"name": "small", "replicas": [small.url], "aliases": ["claude-*haiku*"]},
    ]
    router = serve(models=models, **tenants("a", b={"models": ["small"]}))

    def served(name, tenant="a"):
        return router.send(chat(model=name, max_tokens=32_000), headers=key_of(tenant)).headers["x-reckon-model"]

    assert [served(name) for name in ["claude-opus-5", "claude-haiku-4-5", "gpt-4o", "small"]] == [MODEL, "small"] * 2
    assert (served("claude-opus-5", "b"), served("claude-3-haiku", "b")) == (None, "small")
    assert (large.calls[0].json()["model"], 4000 < large.calls[0].json()["max_tokens"] < 4096) == (MODEL, True)
    assert small.calls[1].json()["max_tokens"] == 32_000
    listed = router.send(path="/v1/models", method="GET", headers=key_of("a")).json()["data"]
    assert [model["id"] for model in listed] == [MODEL, "small", "gpt-4o", "auto"]
