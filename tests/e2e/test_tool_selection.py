"""A long list of tools is trimmed without costing a conversation its prefix cache, or the model a tool."""

import json

import anthropic
import pytest
from fake_replica import event, typed_event
from harness import MODEL, eventually, key_of, run, tenants
from thinking_replica import PATHS, thinking

SEARCH = "search_more_tools"
TOOLS = {
    "bookFlight": "Reserve a seat on an aeroplane.",
    "delete_file": "Remove a file from the disk.",
    "get_weather": "The forecast for a city.",
    "play_song": "Play a piece of music.",
    "send_email": "Send a message to an address.",
    "stock_price": "The price of a company's shares.",
    "translate_text": "Put a text into another language.",
    **{f"meter_{number}": f"Read industrial sensor {number}." for number in range(20)},
}
RAIN = "Will it rain in Paris tomorrow?"
SELECT = {"tools": {"select": 3, "deadline": "60s"}}


def tools_for(api):
    schema = {"type": "object", "properties": {}}
    field = "input_schema" if api == "messages" else "parameters"
    plain = [{"name": name, "description": text, field: schema} for name, text in TOOLS.items()]
    return (
        plain
        if api == "messages"
        else [{"type": "function"} | ({"function": t} if api == "chat" else t) for t in plain]
    )


def user(text):
    return {"role": "user", "content": text}


def body_of(*turns, api="chat", **fields):
    turns = [user(turn) if isinstance(turn, str) else turn for turn in turns]
    limit = {"max_tokens": 2000} if api == "messages" else {}
    return (
        {"model": MODEL, "input" if api == "responses" else "messages": turns, "tools": tools_for(api)} | limit | fields
    )


def compact(body):
    """As the SDKs write it. A list is known by its bytes."""
    return json.dumps(body, separators=(",", ":")).encode()


def names(call):
    return [tool.get("function", tool).get("name") for tool in call.json()["tools"]]


def sent(router, backend, body, **options):
    assert router.send(body, **options).status == 200
    return names(backend.calls[-1])


def called(api, name):
    if api == "responses":
        return [
            {"type": "function_call", "call_id": "1", "name": name},
            {"type": "function_call_output", "call_id": "1", "output": "ok"},
        ]
    if api == "messages":
        use = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": name, "input": {}}]}
        return [use, user([{"type": "tool_result", "tool_use_id": "1", "content": "ok"}])]
    call = {"id": "1", "type": "function", "function": {"name": name, "arguments": "{}"}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "ok"}]


@pytest.mark.parametrize("api", PATHS)
def test_the_needed_tools_stay_in_the_clients_order_and_bytes(serve, replica, api):
    backend = replica()
    router = serve(backend, **SELECT)
    body = body_of("Get me on a plane to Rome, and then put on some jazz for me.", api=api)
    reply = router.send(json.dumps(body, separators=(" ,", " : ")).encode(), PATHS[api])
    *kept, last = names(backend.calls[0])
    assert {"bookFlight", "play_song"} < set(kept) and last == SEARCH and reply.headers["x-reckon-tools"] == "3/27"
    assert kept == [name for name in TOOLS if name in kept]
    assert json.dumps(body["tools"][0], separators=(" ,", " : ")).encode() in backend.calls[0].body

    choice = (
        {"type": "function", "function": {"name": "meter_9"}} if api == "chat" else {"type": "tool", "name": "meter_9"}
    )
    body = body_of(RAIN, *called(api, "meter_7"), api=api, tool_choice=choice)
    assert {"get_weather", "meter_7", "meter_9"} < set(sent(router, backend, body, path=PATHS[api]))


def test_a_conversation_keeps_its_list_and_a_list_that_conversations_share_is_sent_whole(serve, replica):
    backend = replica()
    router = serve(backend, **SELECT, **tenants("a", "b"))
    answer, options = {"role": "assistant", "content": "Yes."}, {"headers": key_of("a")}
    for city in ("Paris", "Rome", "Oslo"):
        opening = f"Will it rain in {city}?"
        first = sent(router, backend, body_of(opening), **options)
        assert sent(router, backend, body_of(opening, *called("chat", "get_weather")), **options) == first
        assert sent(router, backend, body_of(opening, answer, "Delete my notes file."), **options) == first
        assert len(first) == 4 and "delete_file" not in first
    assert sent(router, backend, body_of(RAIN), **options) == list(TOOLS)
    assert sent(router, backend, body_of(opening, answer, "Delete my notes file."), **options) == first
    assert len(sent(router, backend, body_of(RAIN), headers=key_of("b"))) == 4

    records = [record["tools"] for record in router.audit(12)]
    assert [record["why"] for record in records[6:10]] == ["ranked", "conversation", "conversation", "shared"]
    assert [record["lost_tokens"] > 0 for record in records[:4]] == [False, False, False, True]
    use = router.api("cache").json()["tenants"][0]["tools"]
    assert use["saved_tokens"] == sum(record["saved_tokens"] for record in records[:11]) > 5000
    router.api("forget", "a")
    assert len(sent(router, backend, body_of(RAIN), **options)) == 4


def test_a_list_is_left_whole_where_reckon_cannot_tell_what_is_needed(serve, replica, tmp_path):
    backend = replica()
    deferred = [tools_for("chat")[0] | {"defer_loading": True}, *tools_for("chat")[1:]]
    router = serve(backend, **SELECT)
    for body in (body_of("明日パリで雨が降りますか？"), body_of(""), body_of(RAIN, tools=deferred)):  # noqa: RUF001
        assert sent(router, backend, body) == list(TOOLS)
    for settings in (
        {},
        {"shadow": True, **SELECT},
        {"classifier": {"encoder": "off", "embedder": str(tmp_path)}, **SELECT},
    ):
        assert sent(serve(backend, **settings), backend, body_of(RAIN)) == list(TOOLS)


def chat_call(text, name, arguments):
    call = {"index": 0, "id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}
    base = {"id": f"chatcmpl-{name}", "object": "chat.completion.chunk", "created": 1, "model": MODEL}
    message = {"role": "assistant", "content": text, "tool_calls": [call]}
    deltas = [({"role": "assistant", "content": text}, None), ({"tool_calls": [call]}, None), ({}, "tool_calls")]
    events = [event(base | {"choices": [{"index": 0, "delta": d, "finish_reason": end}]}) for d, end in deltas]
    return base | {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]}, [
        *events,
        event("[DONE]"),
    ]


def messages_call(text, name, arguments):
    usage = {"input_tokens": 11, "output_tokens": 2}
    message = {"id": "m", "type": "message", "role": "assistant", "model": MODEL, "usage": usage, "content": []}
    use = {"type": "tool_use", "id": "c", "name": name, "input": {}}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})] * bool(text)
    blocks.append((use, {"type": "input_json_delta", "partial_json": arguments}))
    events = [typed_event("message_start", message=message)]
    for index, (block, delta) in enumerate(blocks):
        events.append(typed_event("content_block_start", index=index, content_block=block))
        events += [
            typed_event("content_block_delta", index=index, delta=delta),
            typed_event("content_block_stop", index=index),
        ]
    events += [
        typed_event("message_delta", delta={"stop_reason": "tool_use"}, usage=usage),
        typed_event("message_stop"),
    ]
    return message | {"content": [use | {"input": json.loads(arguments)}], "stop_reason": "tool_use"}, events


def responses_call(text, name, arguments):
    part = {"type": "output_text", "text": text, "annotations": []}
    items = [{"type": "message", "id": name, "role": "assistant", "content": [part]}] * bool(text)
    items.append({"type": "function_call", "id": "f", "call_id": "c", "name": name, "arguments": arguments})
    response = {"id": f"resp_{name}", "object": "response", "status": "completed", "output": items}
    events = [("created", {"response": response | {"output": []}})]
    for index, item in enumerate(items):
        events.append(("output_item.added", {"output_index": index, "item": item}))
        if item["type"] == "message":
            events.append(
                (
                    "output_text.delta",
                    {"output_index": index, "content_index": 0, "item_id": name, "delta": text, "logprobs": []},
                )
            )
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": response}))
    return response, [typed_event(f"response.{kind}", sequence_number=n, **own) for n, (kind, own) in enumerate(events)]


def needing(name, query, text=""):
    """A model that calls that tool, and searches if it lacks it."""

    def behaviour(call):
        make = {"completions": chat_call, "messages": messages_call, "responses": responses_call}[
            call.target.split("/")[-1]
        ]
        whole, events = (
            make(text, name, '{"a": 1}') if name in names(call) else make(text, SEARCH, json.dumps({"query": query}))
        )
        call.stream(events) if call.json().get("stream") else call.reply(whole)

    return behaviour


def read_with_sdk(router, api, body):
    """The text and the calls that the SDK makes of a stream."""
    if api == "messages":
        with anthropic.Anthropic(base_url=router.url, api_key="k") as client, client.messages.stream(**body) as stream:
            blocks = stream.get_final_message().content
        return "".join(b.text for b in blocks if b.type == "text"), [
            (b.name, b.input) for b in blocks if b.type == "tool_use"
        ]
    if api == "responses":
        with router.openai.responses.stream(**body, store=False) as stream:
            events, reply = list(stream), stream.get_final_response()
        assert [one.sequence_number for one in events] == list(range(len(events))) and events[0].response.id == reply.id
        assert [one.output_index for one in events if one.type.endswith("item.done")] == list(range(len(reply.output)))
        return reply.output_text, [(i.name, json.loads(i.arguments)) for i in reply.output if i.type == "function_call"]
    chunks = list(router.openai.chat.completions.create(**body, stream=True))
    deltas = [choice.delta for chunk in chunks for choice in chunk.choices]
    assert len({chunk.id for chunk in chunks}) == 1 == sum(delta.role is not None for delta in deltas)
    calls = [call.function for delta in deltas for call in delta.tool_calls or []]
    return "".join(delta.content or "" for delta in deltas), [(call.name, json.loads(call.arguments)) for call in calls]


@pytest.mark.parametrize(
    ("api", "shell"), [*((api, "http") for api in PATHS), ("chat", "duplex"), ("chat", "buffered")]
)
def test_a_model_gets_a_dropped_tool_by_searching_and_the_client_sees_no_search(serve, replica, api, shell):
    backends = [replica(), replica()]
    router = serve(*backends, scheduling={"policy": "round_robin"}, **SELECT)
    for number, (text, streams) in enumerate([("", False), ("", True), ("One moment. ", True)]):
        for backend in backends:
            backend.behaviour, backend.calls = needing("delete_file", "erase a document", text), []
        body = body_of(f"Will it rain in {number} days?", api=api)
        if streams:
            shown = text * (2 if shell == "http" else 1)
            assert read_with_sdk(router, api, body) == (shown, [("delete_file", {"a": 1})])
        else:
            reply = router.send(compact(body), PATHS[api])
            assert b"delete_file" in reply.body and SEARCH.encode() not in reply.body
        first, second = max((backend.calls for backend in backends), key=len)
        assert set(names(first)) < set(names(second)) and len(names(second)) == 6

        router.send(
            compact(body_of(f"Will it rain in {number} days?", *called(api, "delete_file"), api=api)), PATHS[api]
        )
        assert names(max(backends[0].calls + backends[1].calls, key=lambda call: call.number)) == names(second)
    assert [call["purpose"] for call in router.audit(6)[0]["calls"]] == ["answer", "after_tool_search"]


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.threads
def test_a_second_search_gets_every_tool_and_a_failure_after_a_search_is_reported(serve, replica, streams):
    backend = thinking(replica(), needing("stock_price", "read sensor 3"))
    router = serve(backend, **SELECT)
    assert b"stock_price" in router.send(body_of(RAIN, stream=streams)).body
    assert [len(names(call)) for call in backend.calls] == [4, 6, 27]
    eventually(lambda: router.metric("reckon_tool_searches_total") == 2)

    searching = needing("no such tool", "music")
    backend.behaviour = lambda call: (
        searching(call) if len(names(call)) == 4 else call.reply({"error": "too long"}, 400)
    )
    reply = router.send(body_of("Will it snow?", stream=streams))
    assert b'"error"' in reply.body and SEARCH.encode() not in reply.body


def test_a_dry_run_shows_the_trimmed_list(tmp_path):
    config = {"models": [{"name": MODEL, "replicas": ["127.0.0.1:1"]}], "classifier": {"encoder": "off"}, **SELECT}
    (tmp_path / "reckon.yaml").write_text(json.dumps(config))
    (tmp_path / "body.json").write_text(json.dumps(body_of(RAIN)))
    done = run("explain", "--config", tmp_path / "reckon.yaml", "--request", tmp_path / "body.json", "--json")
    shown = json.loads(done.stdout)
    assert shown["decision"]["tools"]["kept"] == 3 and "get_weather" in shown["body"]


def test_an_answer_from_the_cache_saves_no_tool_tokens(serve, replica):
    router = serve(replica(), cache={"mode": "exact"}, **SELECT)
    saved = []
    for count in (1, 2):
        reply = router.send(body_of(RAIN, temperature=0))
        eventually(lambda count=count: router.metric("reckon_tool_lists_total") == count)
        eventually(lambda count=count: router.metric("reckon_requests_total") == count)
        saved.append(router.metric("reckon_tool_tokens_total", kind="saved"))
    assert "age" in reply.headers
    assert saved[0] == saved[1] > 0
