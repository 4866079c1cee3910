import json
import random

import pytest
from fake_replica import chat_answer
from harness import GREETING, MODEL, PROOF, chat, eventually, run

pytestmark = pytest.mark.both_shells

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {}}}]
IMAGE = [{"type": "text", "text": PROOF}, {"type": "image_url", "image_url": {"url": "data:,"}}]
ROUTES = {"/v1/chat/completions": "messages", "/v1/responses": "input", "/v1/messages": "messages"}


def turns(*texts):
    return [{"role": ["user", "assistant"][i % 2], "content": text} for i, text in enumerate(texts)]


def decision(router, body, *arguments, **options):
    reply = router.send(body, *arguments, **options)
    assert reply.status == 200, reply.body
    return reply.headers["x-reckon-reasoning"], reply.headers["x-reckon-why"]


def added(call):
    return {key: value for key, value in call.json().items() if key not in ("model", "messages", "input")}


def test_problems_think_and_chat_does_not(serve, replica):
    router = serve(replica())
    hard = [
        PROOF,
        "Our worker pool deadlocks about once a day, always during shutdown. Help me find the cause and fix it.",
        "Plan the migration of 40 services to a new cluster with no downtime, with the order of steps and rollbacks.",
    ]
    for text in [*hard, GREETING, "What is the capital of Peru?", "Write a short thank-you note to my neighbour."]:
        assert decision(router, chat(text)) == ("on" if text in hard else "off", "predicted"), text
    record = router.audit(1)[0]
    assert 100_000 * record["gain"] / record["cost"] > record["price"] > 0


@pytest.mark.parametrize(("price", "mode"), [(1000, "off"), ("thorough", "on")])
def test_the_price_is_the_dial(serve, replica, price, mode):
    assert decision(serve(replica(), reasoning={"price": price}), chat(PROOF))[0] == mode


def test_a_target_share_sets_the_price(serve, replica):
    router = serve(replica(), reasoning={"share": 0.25})
    words = [*PROOF.split(), *GREETING.split(), "weather", "integral", "song", "7"]
    generator = random.Random(0)
    modes = [decision(router, chat(" ".join(generator.sample(words, 9))))[0] for _ in range(300)]
    assert 0.17 < modes[100:].count("on") / 200 < 0.33


def test_what_is_not_covered_keeps_the_default(serve, replica):
    one = replica()
    router = serve(one)
    for why, body in [
        ("tools", chat("ls", tools=TOOLS)),
        ("images", chat(IMAGE)),
        ("language", chat("Beweise, dass es unendlich viele Primzahlen gibt.")),
        ("language", chat("证明素数有无穷多个。")),
        ("prefilled", {"messages": turns(PROOF, "First,")}),
    ]:
        assert decision(router, body) == (None, why)
        assert "chat_template_kwargs" not in one.calls[-1].json()


def test_a_small_output_limit_stays_off_on_every_route(serve, replica):
    router = serve(replica())
    limits = ["max_completion_tokens", "max_output_tokens", "max_tokens"]
    for (path, key), limit in zip(ROUTES.items(), limits, strict=True):
        assert decision(router, {key: turns(PROOF), limit: 200}, path) == ("off", "output_limit")
        assert decision(router, {key: turns(PROOF), limit: 16_000}, path) == ("on", "predicted")


def test_a_follow_up_keeps_the_mode(serve, replica):
    router = serve(replica())
    for follow_up in ["why?", "go on", "Can you explain that step again?"]:
        assert decision(router, {"messages": turns(PROOF, "Done.", follow_up)})[0] == "on"
        assert decision(router, {"messages": turns(GREETING, "Hi.", follow_up)})[0] == "off"
    for new in ["Thanks!", "What is the capital of Peru?"]:
        assert decision(router, {"messages": turns(PROOF, "Done.", new)}) == ("off", "predicted")
    first = router.send({"input": PROOF}, "/v1/responses").json()["id"]
    assert decision(router, {"input": "why?", "previous_response_id": first}, "/v1/responses") == ("on", "follow_up")


def test_a_tool_loop_keeps_its_mode_and_model(serve, replica):
    models = [{"name": name, "replicas": [replica(name).url]} for name in (MODEL, "Qwen3-big")]
    rule = {"name": "short", "when": {"max_tokens": 100}, "then": {"model": "Qwen3-big"}}
    router = serve(models=models, rules=[rule], reasoning={"mode": "category"})
    call = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{}"}}]}
    result = {"role": "tool", "tool_call_id": "c", "content": "Hello! " * 200}
    for messages, why in [(turns(PROOF), "category"), ([*turns(PROOF), call, result], "tool_loop")]:
        headers = router.send({"model": "auto", "messages": messages, "tools": TOOLS}).headers
        assert [headers[f"x-reckon-{name}"] for name in ("model", "reasoning", "why")] == ["Qwen3-big", "on", why]


@pytest.mark.parametrize(
    ("name", "lines", "last"), [("gpt-oss", 20_000, "high"), ("gpt-oss", 1, "low"), (MODEL, 20_000, "off")]
)
def test_a_flip_at_the_head_must_pay_for_the_cache(serve, replica, name, lines, last):
    router = serve(models=[{"name": name, "replicas": [replica(name).url]}])
    decision(router, chat(PROOF))
    assert decision(router, {"messages": turns(PROOF, "A line of it. " * lines, GREETING)})[0] == last


def kwargs(**values):
    return {"chat_template_kwargs": values}


@pytest.mark.parametrize(
    ("name", "server", "off", "on"),
    [
        (
            "Qwen3.8-27B",
            "vllm",
            kwargs(enable_thinking=False),
            {**kwargs(enable_thinking=True), "reasoning_effort": "xhigh"},
        ),
        ("DeepSeek-V4.1", "sglang", kwargs(thinking=False), {**kwargs(thinking=True), "reasoning_effort": "high"}),
        ("zai-org/GLM-4.6", "vllm", kwargs(enable_thinking=False), kwargs(enable_thinking=True)),
        ("GLM-5.3", "vllm", {"reasoning_effort": "low"}, {"reasoning_effort": "high"}),
        ("Kimi-K2.5", "vllm", kwargs(thinking=False), kwargs(thinking=True)),
        ("Kimi-K2-Thinking", "vllm", {}, {}),
        ("Seed-OSS-36B", "vllm", kwargs(thinking_budget=0), kwargs(thinking_budget=-1)),
        ("Mistral-Small-4", "vllm", {"reasoning_effort": "none"}, {"reasoning_effort": "high"}),
        ("qwen3:8b", "library", {"reasoning_effort": "none"}, {"reasoning_effort": "high"}),
        (
            "DeepSeek-V3.1",
            "llamacpp",
            kwargs(thinking=False, enable_thinking=False),
            kwargs(thinking=True, enable_thinking=True),
        ),
        ("claude-opus-4-6", "x", {"thinking": {"type": "disabled"}}, {"thinking": {"type": "adaptive"}}),
    ],
)
def test_always_and_never_on_each_family_and_server(serve, replica, name, server, off, on):
    one = replica(name)
    one.listing[0]["owned_by"] = server
    rules = [
        {"name": mode, "when": {"headers": {"X-Mode": mode}}, "then": {"reasoning": mode}}
        for mode in ("never", "always")
    ]
    router = serve(models=[{"name": name, "replicas": [one.url]}], rules=rules)
    for mode in ("never", "always"):
        router.send(chat(), headers={"x-mode": mode})
    assert [added(call) for call in one.calls] == [off, on]


def test_a_switch_in_the_system_prompt_and_an_effort_on_each_api(serve, replica):
    one = replica()
    names = ["Llama-3.3-Nemotron-Super-49B-v1", "Mistral-Small-4"]
    router = serve(models=[{"name": name, "replicas": [one.url]} for name in names], reasoning={"mode": "never"})
    for name in names:
        for path, key in ROUTES.items():
            router.send({"model": name, key: turns(PROOF)}, path)
    text = "detailed thinking off"
    assert one.calls[0].json()["messages"] == [{"role": "system", "content": text}, *turns(PROOF)]
    assert [added(call) for call in one.calls[1:]] == [
        *[{"instructions": text}, {"system": text}, {"reasoning_effort": "none"}],
        *[{"reasoning": {"effort": "none"}}, {"thinking": {"type": "disabled"}}],
    ]


def test_a_budget_leaves_room_for_the_answer(serve, replica):
    one = replica()
    router = serve(models=[{"name": MODEL, "replicas": [one.url], "budget": True}])
    for body in (chat(PROOF, max_tokens=4000), chat()):
        router.send(body)
    assert [call.json().get("thinking_token_budget") for call in one.calls] == [3000, None]


@pytest.mark.numeric
def test_the_first_matching_rule_acts(serve, replica, cached_encoder):
    shared, private = replica(), replica("private")
    examples = ["Why was I charged twice?", "Send me last month's invoice", "I need a refund for my subscription"]
    rules = [
        {"name": "keep-in", "when": {"pii_types": ["us_ssn"]}, "then": {"model": "private", "force_model": True}},
        {"name": "billing", "when": {"subject": "billing"}, "then": {"system_prompt": "Be kind.", "pii": "mask"}},
        {"name": "urgent", "when": {"keywords": ["ASAP"], "subject": ["math"]}, "then": {"reasoning": "never"}},
        {"name": "german", "when": {"language": "de", "tools": False}, "then": {"reasoning": "always"}},
    ]
    models = [{"name": MODEL, "replicas": [shared.url]}, {"name": "private", "replicas": [private.url]}]
    categories = [{"name": "billing", "examples": examples}]
    router = serve(models=models, rules=rules, categories=categories, classifier={"deadline": "30s"})

    def outcome(body):
        headers = router.send({**body, "model": MODEL}).headers
        return tuple(headers[f"x-reckon-{name}"] for name in ("rule", "model", "reasoning"))

    assert outcome(chat("My SSN is 536-90-4399")) == ("keep-in", "private", None)
    assert outcome(chat(f"{PROOF} asap")) == ("urgent", MODEL, "off")
    assert outcome(chat(f"{PROOF} wasapp")) == (None, MODEL, "on")
    assert outcome(chat("Wie ist das Wetter?")) == ("german", MODEL, "on")
    assert outcome(chat())[0] is None
    system = {"role": "system", "content": "You sell."}
    text = "You billed me too much, please refund the charge. {}"
    assert outcome({"messages": [system, *turns(text.format("jo@example.org"))]})[0] == "billing"
    expected = [{**system, "content": "Be kind.\n\nYou sell."}, *turns(text.format("[EMAIL_ADDRESS_1]"))]
    assert shared.calls[-1].json()["messages"] == expected


def test_auto_picks_a_model_that_fits(serve, replica):
    url = replica().url
    models = [
        {"name": "small", "replicas": [url], "context": 1000, "tools": False, "images": False},
        {"name": "long", "replicas": [url], "context": 50_000},
        {"name": "eyes", "replicas": [url], "context": 8000, "images": True},
    ]
    router = serve(models=models)
    bodies = [chat(), chat("word " * 9000), chat(max_tokens=2000), chat(tools=TOOLS), chat(IMAGE)]
    assert [router.send(b).headers["x-reckon-model"] for b in bodies] == ["small", "long", "long", "long", "eyes"]


@pytest.mark.numeric
def test_shadow_records_and_changes_nothing(serve, replica, cached_encoder):
    one = replica()
    rules = [{"name": "all", "then": {"system_prompt": "Be kind."}}]
    router = serve(one, arguments=["--shadow"], rules=rules, guards={"pii": "block"}, classifier={})
    body = json.dumps(chat("Hello! I am jo@example.org", model=MODEL, stream=True)).encode()
    assert router.send(body).status == 200
    assert one.calls[0].body == body
    record = router.audit(1)[0]
    assert (record["shadow"], record["reasoning"], record["guards"]["pii"]) == (True, "off", {"EMAIL_ADDRESS": 1})


def spend(tokens):
    def answer(call):
        thinks = call.json().get("chat_template_kwargs", {}).get("enable_thinking", True)
        call.reply({**chat_answer(call)[0], "usage": {"completion_tokens": tokens(thinks)}})

    return answer


def test_the_saving_is_measured_against_a_hold_out(serve, replica):
    one, generator = replica(), random.Random(1)
    one.behaviour = spend(lambda thinks: generator.randrange(200) + 900 * thinks)
    router = serve(one, reasoning={"holdout": 0.4})
    whys = [decision(router, chat(f"Hello number {n}!"))[1] for n in range(200)]
    assert 50 < whys.count("held_out") < 110
    router.audit(200)
    low, mean, high = (router.metric("reckon_saved_per_request_tokens", bound=b) for b in ("low", "mean", "high"))
    assert low < mean < high < low + 50 and abs(mean - 900) < 45


def test_the_cost_learns_from_replies(serve, replica):
    one = replica()
    one.behaviour = spend(lambda _: 3000)
    router = serve(one, reasoning={"price": 1})
    for _ in range(300):
        router.send(chat(PROOF))
    records = router.audit(300)
    assert records[0]["cost"] < 2000 and 2500 < records[-1]["cost"] < 2800


@pytest.mark.numeric
def test_explain_shows_what_serving_does(serve, replica, cached_encoder):
    one = replica()
    rules = [{"name": "team", "when": {"headers": {"x-team": "*"}}, "then": {"pii": "mask"}}]
    router = serve(one, rules=rules, classifier={"deadline": "30s"})
    body = json.dumps(chat(f"{PROOF} Mail jo@example.org"))
    router.send(body.encode(), headers={"x-team": "a"})
    command = ["explain", "--config", router.config_path, "--request", "-", "--header", "X-Team: a"]
    told = json.loads(run(*command, "--json", stdin=body).stdout)
    assert told["body"].encode() == eventually(lambda: one.calls)[0].body
    assert (told["decision"]["rule"], told["signals"]["pii"][0]["type"]) == ("team", "EMAIL_ADDRESS")
    assert told["decision"]["gain"] == router.audit(1)[0]["gain"]
    assert "chat_template_kwargs.enable_thinking = true" in run(*command, stdin=body).stdout
