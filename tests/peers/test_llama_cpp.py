"""Reckon in front of a real llama.cpp server, as a new user sets it up. Run by `make test-peers`, outside CI."""

import json
import subprocess

import anthropic
import pytest
import yaml
from harness import GREETING, PROOF, ROOT, chat, eventually, free_ports, run
from real_vllm import MODEL, TEMPLATE


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("llama"), free_ports(1)[0]
    maker = [ROOT / ".venv-peers/bin/python", ROOT / "tests/peers/make_gguf.py", MODEL, folder / "model.gguf"]
    subprocess.run(maker, check=True)
    (folder / "template.jinja").write_text(TEMPLATE)
    command = [ROOT / ".tools/llama/bin/llama-server", "--model", folder / "model.gguf", "--alias", "qwen3-stand-in"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--ctx-size", "2048"]
    process = subprocess.Popen([*command, "--jinja", "--chat-template-file", folder / "template.jinja"])
    try:
        eventually(lambda: run("init", f"127.0.0.1:{port}", "--out", folder / "reckon.yaml").returncode == 0, 120)
        yield folder / "reckon.yaml"
    finally:
        process.kill()
        process.wait()


def test_the_switch_arrives_on_chat_and_messages(serve, llama):
    """Off adds a longer ending to the prompt than on, which shows in the token count."""
    router = serve(**{**yaml.safe_load(llama.read_text()), "reasoning": {"mode": "category", "min_output_tokens": 1}})

    def on_chat(text, **own):
        return router.openai.chat.completions.create(**chat(text), max_tokens=2, extra_body=own).usage.prompt_tokens

    def on_messages(text, **own):
        with anthropic.Anthropic(base_url=router.url, api_key="none", max_retries=0) as client:
            usage = client.messages.create(**chat(text), max_tokens=2, extra_body=own).usage
        return usage.input_tokens + (usage.cache_read_input_tokens or 0)

    for tokens in [on_chat, on_messages]:
        for text, thinks in [(GREETING, False), (PROOF, True)]:
            same, other = (tokens(text, chat_template_kwargs={"enable_thinking": on}) for on in [thinks, not thinks])
            assert tokens(text) == same != other


def test_a_stream_ends_well_and_is_counted(serve, llama):
    router = serve(**yaml.safe_load(llama.read_text()))
    chunks = list(router.openai.chat.completions.create(**chat(), max_tokens=8, stream=True))
    assert chunks[-1].choices[0].finish_reason and all(chunk.usage is None for chunk in chunks)
    assert router.audit(1)[0]["outcome"] == "answered" and router.metric("reckon_tokens_total", kind="output") > 0


def test_check_says_that_it_ignores_salts(llama):
    rows = json.loads(run("check", "--config", llama, "--json").stdout)["rows"]
    assert [row["result"] for row in rows[:3]] == ["up", "ignored", "works"]
