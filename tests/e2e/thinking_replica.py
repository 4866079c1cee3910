"""A replica whose answers depend on thinking, and traffic that teaches the reasoning loop about it."""

import json
import math
import random

from fake_replica import event, typed_event
from harness import chat, eventually

WARM_UP = 64
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


def thinks(call):
    return call.json().get("chat_template_kwargs", {}).get("enable_thinking", True)


def is_judging(call):
    return b"or else UNSURE" in call.body


def chat_reply(call, text, thought, tokens, doubt=1e-9):
    request = call.json()
    odds = [{"token": text, "logprob": math.log1p(-doubt)}, {"token": "other", "logprob": math.log(doubt)}]
    logprobs = {"content": [{**odds[0], "top_logprobs": odds}]} if request.get("logprobs") else None
    base = {"id": f"chatcmpl-{call.number}", "object": "chat.completion", "created": 1, "model": request["model"]}
    usage = {"prompt_tokens": 11, "completion_tokens": tokens, "total_tokens": 11 + tokens}
    choice = {"index": 0, "logprobs": logprobs, "finish_reason": "stop"}
    message = {"role": "assistant", "content": text, "reasoning": thought or None}
    chunk = {**base, "object": "chat.completion.chunk"}
    events = [
        event({**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", "reasoning": thought}}]}),
        event({**chunk, "choices": [{**choice, "delta": {"content": text}}]}),
        *([event({**chunk, "choices": [], "usage": usage})] if request.get("stream_options") else []),
        event("[DONE]"),
    ]
    return {**base, "choices": [{**choice, "message": message}], "usage": usage}, events


def responses_reply(call, text, tokens):
    output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]
    response = {"id": f"resp_{call.number}", "object": "response", "status": "completed", "output": output}
    response["usage"] = {"input_tokens": 11, "output_tokens": tokens}
    return response, [
        typed_event("response.created", response={**response, "output": [], "usage": None}),
        typed_event("response.output_text.delta", delta=text),
        typed_event("response.completed", response=response),
    ]


def messages_reply(text, tokens):
    usage = {"input_tokens": 11, "output_tokens": tokens}
    message = {"id": "m", "type": "message", "role": "assistant", "usage": usage}
    return {**message, "content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}, [
        typed_event("message_start", message={**message, "content": []}),
        typed_event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        typed_event("content_block_delta", index=0, delta={"type": "text_delta", "text": text}),
        typed_event("content_block_stop", index=0),
        typed_event("message_delta", delta={"stop_reason": "end_turn"}, usage=usage),
        typed_event("message_stop"),
    ]


def say(call, text, doubt=1e-9):
    tokens = 1000 if thinks(call) else 20
    if call.target == PATHS["responses"]:
        whole, events = responses_reply(call, text, tokens)
    elif call.target == PATHS["messages"]:
        whole, events = messages_reply(text, tokens)
    else:
        whole, events = chat_reply(call, text, "Let me see." if thinks(call) else "", tokens, doubt)
    return call.stream(events) if call.json().get("stream") else call.reply(whole)


def answer(call):
    """The right answer is A. Without thinking it is B for a riddle, and an unsure B if the system prompt is "hard"."""
    if not thinks(call) and b'"hard"' in call.body:
        return say(call, "Maybe, perhaps. I am not sure. Answer: B", doubt=0.4)
    return say(call, "B" if b"riddle" in call.body and not thinks(call) else "A")


def thinking(replica, behaviour=answer):
    replica.behaviour = behaviour
    return replica


def easy(number):
    return chat(f"Which colour has the flag of country {number}?")


def riddle(number):
    return chat(f"Solve this riddle about seven bridges, variant {number}.")


def look_alike(number, is_hard, api="chat", **fields):
    """Only the draft can tell the hard ones, since the loop reads the question alone."""
    system, question = "hard" if is_hard else "easy", easy(number)["messages"]
    if api == "responses":
        return {"model": "auto", "instructions": system, "input": question, **fields}
    if api == "messages":
        return {"model": "auto", "system": system, "messages": question, "max_tokens": 4000, **fields}
    return {"model": "auto", "messages": [{"role": "system", "content": system}, *question], **fields}


def look_alikes(count, api="chat"):
    chance = random.Random(1)
    return [look_alike(number, chance.random() < 0.3, api) for number in range(count)]


def mixed(count):
    return [(easy, riddle)[number % 2](number) for number in range(count)]


def settle(router):
    eventually(lambda: router.metric("reckon_comparisons_in_flight") == 0)


def send_all(router, bodies, **options):
    replies = [router.send(body, **options) for body in bodies]
    assert {reply.status for reply in replies} == {200}
    settle(router)
    return replies


def loops(router):
    return {loop["tenant"]: loop for loop in router.api("quality").json()["models"]}


def await_comparisons(router, count, tenant="anonymous"):
    eventually(lambda: loops(router).get(tenant, {}).get("comparisons", 0) >= count)


def chunks_of(reply):
    return [json.loads(line[6:]) for line in reply.body.splitlines() if line.startswith(b"data: {")]
