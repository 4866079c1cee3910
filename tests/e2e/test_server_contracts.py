"""Reckon beside what vLLM, SGLang, Ollama and Anthropic's API really do."""

import anthropic
import pytest
from fake_replica import behave, event, typed_event
from harness import GREETING, MODEL, PROOF, chat, eventually, key_of, tenants

pytestmark = pytest.mark.both_shells

PATHS = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}
IN_TURN = {"scheduling": {"policy": "round-robin"}}


def ask(router, api, text=GREETING, **fields):
    body = {"model": "auto", "input": text} if api == "responses" else chat(text, max_tokens=8000)
    return router.send(body | fields, PATHS[api])


def sglang(replica, *names):
    one = replica(*names)
    one.listing[0]["owned_by"] = "sglang"
    return one


def error_events(api, status):
    kind = {400: "invalid_request_error", 500: "api_error", 503: "overloaded_error"}[status]
    if api == "messages":
        return [typed_event("error", error={"type": kind, "message": "it failed"})]
    if api == "responses" and status == 500:
        return [typed_event("response.failed", response={"error": {"code": "server_error", "message": "it failed"}})]
    return [event({"error": {"code": status, "message": "it failed"}}), event("[DONE]")]


@pytest.mark.parametrize("api", PATHS)
def test_an_error_as_the_first_event_counts_as_the_status(serve, replica, api, shell):
    bad, good = replica(), replica()
    router = serve(bad, good, health={"ejection": "1h"}, **IN_TURN)
    bad.behaviour = lambda call: call.stream(error_events(api, 500))
    failed = sum(b"it failed" in ask(router, api, stream=True).body for _ in range(12))
    # In its buffered mode, Envoy has sent the reply's head before Reckon sees an event.
    assert (failed, len(bad.calls)) == (3 if shell == "buffered" else 0, 3)

    good.behaviour = lambda call: call.stream(error_events(api, 400))
    before = len(good.calls)
    for _ in range(4):
        reply = ask(router, api, stream=True)
        assert shell == "buffered" or (reply.status, reply.error()) == (400, "it failed")
    assert (len(good.calls) - before, router.metric("reckon_replica_up")) == (4, 1)


def test_an_error_later_in_a_stream_counts_against_the_replica(serve, replica):
    bad, good = replica(), replica()
    bad.behaviour = lambda call: call.stream([event({"choices": []}), *error_events("chat", 500)])
    router = serve(bad, good, health={"ejection": "1h"}, **IN_TURN)
    assert sum(b"it failed" in ask(router, "chat", stream=True).body for _ in range(12)) == len(bad.calls) == 3


@pytest.mark.parametrize("stream", [False, True])
def test_a_busy_replica_is_passed_over_but_not_ejected(serve, replica, stream):
    busy, other = replica(), replica()
    busy.behaviour = lambda call: call.reply({"error": {"code": 503, "message": "the queue is full"}}, 503)
    router = serve(busy, other, health={"ejection": "1h"}, retries={"burst": 0}, **IN_TURN)
    assert {ask(router, "chat", stream=stream).status for _ in range(12)} == {200}
    assert len(busy.calls) > 3 and router.metric("reckon_replica_up") == 2


def test_sglangs_adapters_are_named_with_their_base_and_held_to_the_tenants_models(serve, replica):
    one = sglang(replica)
    one.listing.append({"id": "legal", "parent": MODEL, "root": "/adapters/legal", "owned_by": "sglang"})
    router = serve(models=[{"replicas": [one.url]}], **tenants("any", base={"models": [MODEL]}))
    asked = [{"model": "legal"}, {"model": f"{MODEL}:legal"}, {"model": MODEL, "lora_path": "legal"}]
    for fields in asked:
        assert router.send(chat(**fields), headers=key_of("any")).headers["x-reckon-model"] == "legal"
        assert one.calls[-1].json()["model"] == f"{MODEL}:legal"
    assert router.send({"text": "Hi", "model": "legal"}, "/generate", headers=key_of("any")).status == 200
    assert one.calls[-1].json()["lora_path"] == "legal"
    for fields in [*asked, {"lora_path": [None, "legal"]}, {"lora_path": "/adapters/legal"}]:
        assert router.send(chat(**fields), headers=key_of("base")).status == 404
    assert len(one.calls) == 4


def test_a_forced_model_gets_no_adapter(serve, replica):
    one = sglang(replica)
    router = serve(one, rules=[{"name": "all", "when": {}, "then": {"model": MODEL, "force_model": True}}])
    assert router.send(chat(lora_path="legal")).status == 200
    assert "lora_path" not in one.calls[0].json()


OFF = {"chat_template_kwargs": {"enable_thinking": False}}
FAMILIES = [
    ({"id": "Qwen/Qwen3.8-2.4T-A95B"}, {"reasoning_effort": "low"}),
    ({"id": "Qwen/Qwen3.8-27B"}, OFF),
    ({"id": "gpt-5", "root": "Qwen/Qwen3-32B"}, OFF),
    ({"id": "gpt-5-mini", "root": "/srv/deepseek-team/Qwen3-32B"}, OFF),
    ({"id": "Qwen3-14B", "root": "/srv/weights"}, OFF),
    ({"id": "qwen3:8b", "owned_by": "library"}, {"reasoning_effort": "none"}),
    *[
        ({"id": name, "owned_by": "library"}, {})
        for name in ["deepseek-v3:671b", "kimi-k2:1t", "qwen3:4b", "qwen3:30b"]
    ],
    *[({"id": name}, {}) for name in ["moonshotai/Kimi-K2.7-Code", "claude-3-5-haiku-latest", "DeepSeek-V3-AWQ"]],
    *[({"id": name}, {}) for name in ["deepseek-ai/DeepSeek-OCR", "Qwen/Qwen3-ASR-1.7B", "Qwen/Qwen3Guard-Gen-8B"]],
    *[({"id": name}, OFF) for name in ["MiMo-V2-Flash", "internlm/Intern-S1", "inclusionAI/Ling-3.0-flash"]],
    *[({"id": name}, OFF) for name in ["openbmb/MiniCPM5-1B", "poolside/Laguna-XS.2", "Qwen/Qwen3.5-0.8B"]],
]


@pytest.mark.http_only
def test_each_model_gets_the_switch_that_it_takes(serve, replica):
    one = replica()
    one.listing = [listed for listed, _ in FAMILIES]
    router = serve(models=[{"replicas": [one.url]}])
    for listed, switch in FAMILIES:
        router.send(chat(model=listed["id"]))
        assert one.calls[-1].json() == chat(model=listed["id"], **switch)
    saved = {row["model"]: row["estimated_tokens"] for row in eventually(lambda: savings(router, len(FAMILIES)))}
    assert saved["Qwen/Qwen3.5-0.8B"] == 0 < saved["Qwen3-14B"]


def savings(router, count):
    rows = router.api("overview").json()["savings"]
    return len(rows) == count and rows


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_a_changing_billing_line_does_not_move_a_conversation(serve, replica, api):
    router = serve(*[replica() for _ in range(4)])
    rules = "Keep to the style of the project. " * 200
    turns = []
    for turn in range(8):
        billing = f"x-anthropic-billing-header: cc_version=2.1; cch={turn * 7919:05x};"
        turns += [{"role": "user", "content": f"Step {turn}. " * 100}]
        if api == "messages":
            system = [{"type": "text", "text": billing}, {"type": "text", "text": rules}]
            ask(router, api, system=system, messages=turns)
        else:
            ask(router, api, messages=[{"role": "system", "content": f"{billing}\n{rules}"}, *turns])
        turns += [{"role": "assistant", "content": "Done."}]
    records = router.audit(8)
    assert len({record["replica"] for record in records}) == 1
    assert all(record["predicted_cached_tokens"] > len(rules) / 5 for record in records[1:])


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-sonnet-4-6"])
@pytest.mark.http_only
def test_thinking_stays_off_where_anthropic_would_refuse_it(serve, replica, model):
    one = replica(model)
    router = serve(models=[{"name": model, "replicas": [one.url]}], reasoning={"mode": "always"})

    def thinks(**fields):
        ask(router, "messages", **fields)
        return one.calls[-1].json()["thinking"]["type"] != "disabled"

    assert thinks() and thinks(temperature=1, top_p=0.95, tool_choice={"type": "auto"}, max_tokens=1025)
    for fields in [{"temperature": 0.2}, {"top_k": 5}, {"top_p": 0.9}, {"tool_choice": {"type": "any"}}]:
        assert not thinks(**fields), fields
    assert thinks(max_tokens=1024) == (model == "claude-sonnet-4-6")


def test_sglangs_messages_route_gets_the_thinking_type(serve, replica):
    one = sglang(replica)
    router = serve(one)
    assert ask(router, "messages").headers["x-reckon-reasoning"] == "off"
    assert ask(router, "messages", PROOF).headers["x-reckon-reasoning"] == "on"
    ask(router, "chat")
    written = [call.json().get("thinking") for call in one.calls]
    assert written == [{"type": "disabled"}, {"type": "enabled", "budget_tokens": 7999}, None]

    def without_a_parser(call):
        is_enabled = call.json().get("thinking", {}).get("type") == "enabled"
        return call.reply({"error": {"message": "no reasoning parser"}}, 400) if is_enabled else behave(call)

    one.behaviour = without_a_parser
    reply = ask(router, "messages", PROOF)
    assert (reply.status, reply.headers["x-reckon-reasoning"]) == (200, None)


@pytest.mark.parametrize(("owner", "thinking"), [("vllm", "budget_tokens"), ("sglang", None)])
@pytest.mark.http_only
def test_a_budget_on_messages_goes_where_the_server_reads_it(serve, replica, owner, thinking):
    one = replica()
    one.listing[0]["owned_by"] = owner
    ask(serve(models=[{"name": MODEL, "replicas": [one.url], "budget": True}]), "messages", PROOF)
    sent = one.calls[0].json()
    assert not {"thinking_token_budget", "custom_params"} & set(sent) and sent["thinking"]["type"] == "enabled"
    assert 1024 <= sent["thinking"]["budget_tokens"] <= 6000 if thinking else sent["thinking"]["budget_tokens"] == 7999


@pytest.mark.parametrize("api", PATHS)
@pytest.mark.http_only
def test_a_mark_in_the_prompt_is_the_clients_choice(serve, replica, api):
    one = replica()
    one.listing = [{"id": name} for name in [MODEL, "Qwen/Qwen3.5-9B"]]
    router = serve(models=[{"replicas": [one.url]}], reasoning={"mode": "never"})

    def decided(text, **fields):
        headers = ask(router, api, text, **fields).headers
        return headers["x-reckon-why"], headers["x-reckon-reasoning"], "chat_template_kwargs" in one.calls[-1].json()

    for text in ["Hi /think", "你好/think", "/no_think and then\n/think."]:
        assert decided(text) == ("client", "on", False), text
    assert decided("/think, or rather /no_think") == ("client", "off", False)
    for text in ["What does </think> do?", "Open src/think", "See /think.py", "Try /thinking"]:
        assert decided(text) == ("configured", "off", True), text
    assert decided("Hi /think", model="Qwen/Qwen3.5-9B") == ("configured", "off", True)


@pytest.mark.http_only
def test_a_system_prompts_mark_gets_no_second_one(serve, replica):
    name = "nvidia/NVIDIA-Nemotron-Nano-9B-v2"
    one = replica(name)
    router = serve(models=[{"name": name, "replicas": [one.url]}], reasoning={"mode": "always"})
    messages = [{"role": "system", "content": "/no_think"}, {"role": "user", "content": PROOF}]
    assert ask(router, "chat", messages=messages).headers["x-reckon-reasoning"] == "off"
    assert one.calls[0].json()["messages"] == messages


@pytest.mark.http_only
def test_a_system_note_after_a_tools_result_does_not_end_the_loop(serve, replica):
    router = serve(replica(), reasoning={"mode": "category"})
    turns = [{"role": "user", "content": PROOF}]
    ask(router, "chat", messages=turns)
    turns += [{"role": "assistant", "tool_calls": [{"id": "1"}]}, {"role": "tool", "content": "42"}]
    turns += [{"role": "system", "content": "The date has changed."}]
    assert ask(router, "chat", messages=turns).headers["x-reckon-why"] == "tool_loop"


@pytest.mark.http_only
def test_granite_has_no_switch_beside_documents(serve, replica):
    name = "ibm-granite/granite-3.3-8b-instruct"
    router = serve(models=[{"name": name, "replicas": [replica(name).url]}], reasoning={"mode": "always"})
    whys = [ask(router, "chat", documents=given).headers["x-reckon-why"] for given in ([], [{"text": "A note."}])]
    assert whys == ["configured", "no_switch"]


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("/cohere/v2/chat", {"usage": {"tokens": {"input_tokens": 11, "output_tokens": 70}}}),
        ("/inference/v1/generate", {"usage": {"prompt_tokens": 11, "completion_tokens": 70}}),
        ("/generate", {"meta_info": {"prompt_tokens": 11, "completion_tokens": 70}}),
        ("/generate", [{"meta_info": {"prompt_tokens": 11, "completion_tokens": n}} for n in (30, 40)]),
        ("/v1/classify", {"usage": {"prompt_tokens": 11, "completion_tokens": 70}}),
        ("/v1/tokenize", {"usage": {"completion_tokens": 70}}),
    ],
)
@pytest.mark.http_only
def test_the_servers_other_inference_routes_pass_and_are_counted(serve, replica, path, reply):
    one = replica()
    one.behaviour = lambda call: call.reply(reply)
    router = serve(one, **tenants("a"))
    assert router.send({"text": "Hi", "priority": -9}, path, headers=key_of("a")).json() == reply
    sent = one.calls[0].json()
    assert ("priority" in sent, "cache_salt" in sent) == (False, path != "/v1/tokenize")
    assert router.audit(1)[0]["output_tokens"] == 70


def test_anthropics_sdk_finds_the_request_id(serve, replica):
    router = serve(replica())
    with anthropic.Anthropic(base_url=router.url, api_key="k", max_retries=0) as client:
        message = client.messages.create(**chat(), max_tokens=9)
    assert message._request_id == router.audit(1)[0]["request_id"]
