"""Reckon in front of a real vLLM on the CPU. Run by `make test-vllm`, outside CI."""

import json
import urllib.request

import anthropic
import openai
import pytest
from harness import GREETING, PROOF, chat, eventually, run
from real_vllm import MODEL, starting

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture
def router(serve, vllms):
    started = serve(
        arguments=["--backend", vllms[0], "--family", "qwen3"], reasoning={"mode": "category", "min_output_tokens": 1}
    )
    started.vllm_url = vllms[0]
    return started


@pytest.mark.parametrize(
    ("text", "own", "mode", "ending"),
    [
        (GREETING, {}, "off", "assistant\n<think></think>"),
        (PROOF, {}, "on", "assistant\n<think>"),
        (PROOF, {"chat_template_kwargs": {"enable_thinking": False}}, "off", "assistant\n<think></think>"),
    ],
)
def test_the_switch_reaches_the_chat_template(router, text, own, mode, ending):
    raw = router.openai.chat.completions.with_raw_response.create(
        **chat(text), max_tokens=4, extra_body={"return_prompt_text": True, **own}
    )
    assert (raw.headers["x-reckon-reasoning"], raw.headers["x-reckon-model"]) == (mode, MODEL)
    assert raw.parse().prompt_text.endswith(ending)


def test_a_stream_equals_the_whole_reply_and_hides_the_usage_chunk(router):
    request = chat(max_tokens=8, temperature=0)
    whole = router.openai.chat.completions.create(**request)
    chunks = list(router.openai.chat.completions.create(**request, stream=True))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole.choices[0].message.content
    assert all(chunk.usage is None for chunk in chunks)


def test_the_model_is_discovered(router):
    assert [(model.id, model.max_model_len) for model in router.openai.models.list()] == [(MODEL, 2048), ("auto", 2048)]


def test_its_errors_pass_through(router):
    with pytest.raises(openai.BadRequestError, match="maximum context length"):
        router.openai.chat.completions.create(**chat("word " * 3000))


def vllm_is_running_a_request(router):
    with urllib.request.urlopen(router.vllm_url + "/metrics") as reply:
        lines = reply.read().decode().splitlines()
    return any(line.startswith("vllm:num_requests_running") and float(line.split()[-1]) > 0 for line in lines)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_stops_the_generation(router, stream):
    with router.begin(chat(max_tokens=1900, ignore_eos=True, stream=stream)):
        eventually(lambda: vllm_is_running_a_request(router))
    eventually(lambda: not vllm_is_running_a_request(router), seconds=10)


def test_the_switch_also_arrives_on_responses_and_messages(router):
    """Off adds a longer ending to the prompt than on, which shows in the token count."""

    def responses(**own):
        return router.openai.responses.create(model="auto", input=PROOF, max_output_tokens=2, extra_body=own).usage

    def messages(**own):
        client = anthropic.Anthropic(base_url=router.url, api_key="none", max_retries=0)
        with client, client.messages.stream(**chat(PROOF), max_tokens=2, extra_body=own) as stream:
            return stream.get_final_message().usage

    for usage in [responses, messages]:
        on, off = (usage(chat_template_kwargs={"enable_thinking": mode}).input_tokens for mode in [True, False])
        assert usage().input_tokens == on != off


def test_a_stored_response_can_be_continued_and_fetched(router):
    events = list(router.openai.responses.create(model="auto", input=GREETING, max_output_tokens=3, stream=True))
    assert events[-1].type in ("response.completed", "response.incomplete")
    name = events[0].response.id
    assert router.openai.responses.retrieve(name).id == name
    more = router.openai.responses.create(model="auto", input="Go on.", previous_response_id=name, max_output_tokens=2)
    assert more.previous_response_id == name


def test_check_finds_the_salt_the_switch_and_the_events(vllms):
    rows = json.loads(run("check", "--backend", vllms[0], "--family", "qwen3", "--json").stdout)["rows"]
    assert [row["result"] for row in rows] == ["up", "honoured", "works", "arrive"]


def test_calibrate_and_eval_ask_it_in_both_modes(vllms, tmp_path):
    rows = "".join(f"What is {n} plus {n + 1}?,{2 * n + 1}\n" for n in range(50))
    (tmp_path / "q.csv").write_text("question,answer\n" + rows)
    live = [tmp_path / "q.csv", "--endpoint", vllms[0], "--family", "qwen3", "--max-tokens", 10]
    done = run("calibrate", *live, "--out", tmp_path, "--force")
    assert done.returncode == 0 and (tmp_path / "reasoning.safetensors").exists(), done.stderr
    outcomes = [json.loads(line)["modes"] for line in (tmp_path / "outcomes.jsonl").read_text().splitlines()]
    assert len(outcomes) == 50 and all(0 < one[mode]["tokens"] <= 10 for one in outcomes for mode in ["on", "off"])
    assert "Measured" in run("eval", *live, "--outcomes", tmp_path / "outcomes.jsonl").stdout


def test_its_management_routes_are_out_of_reach(router):
    with urllib.request.urlopen(router.vllm_url + "/reset_prefix_cache", b"") as direct:
        assert direct.status == 200
    assert router.send(path="/reset_prefix_cache").status == 404


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/completions"])
def test_a_greedy_stream_whose_replica_is_killed_equals_the_unbroken_one(serve, vllms, tmp_path, path):
    """This kills a vLLM of its own, since the other tests still need theirs."""
    fields = {"temperature": 0, "max_tokens": 60, "ignore_eos": True, "stream_options": {"include_usage": True}}
    body = {"prompt": "Once upon a time"} if "chat" not in path else chat("Tell me about the sea.")
    with starting(tmp_path) as doomed:
        url = doomed()
        router = serve(arguments=["--backend", url, "--backend", vllms[0]], retries={"continue_streams": "on"})
        create = router.openai.completions.create if "chat" not in path else router.openai.chat.completions.create

        def read(at_tenth=lambda: None):
            chunks = []
            for chunk in create(**body | {"model": MODEL}, stream=True, extra_body=fields):
                chunks.append(chunk)
                if len(chunks) == 10:
                    at_tenth()
            choices = [chunk.choices[0] for chunk in chunks if chunk.choices]
            text = "".join((one.delta.content if "chat" in path else one.text) or "" for one in choices)
            return (
                text,
                len({chunk.id for chunk in chunks}),
                chunks[-1].usage.prompt_tokens,
                chunks[-1].usage.completion_tokens,
            )

        router.api("drain", vllms[0])
        unbroken = read()
        assert read(lambda: (router.api("restore", vllms[0]), doomed.kill())) == unbroken
        assert router.metric("reckon_retries_total", cause="stream") == 1
