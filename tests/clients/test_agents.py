"""Real coding agents finish a task through Reckon, with the guards on. Run by `make test-clients`, outside CI."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from fake_replica import event, typed_event
from harness import MODEL, ROOT

pytestmark = pytest.mark.usefixtures("cached_encoder")

ENVIRONMENT = ROOT / ".venv-clients"
EMAIL = "odile.marsh@gmail.com"
TASK = f"Write the address {EMAIL} to contact.txt, and show me the file."
DONE = "The file is written."
SHELL_TOOLS = {"Bash": "command", "exec_command": "cmd", "shell": "command"}


def next_command(call):
    """The scripted model writes the address as it sees it, reads the file, and stops."""
    seen = re.search(rb"Write the address (\S+) to", call.body)
    commands = [f"echo '{seen[1].decode()}' > contact.txt", "cat contact.txt"] if seen else []
    done = len(re.findall(rb'"(?:tool_use_id|tool_call_id)"|"function_call_output"', call.body))
    return commands[done] if done < len(commands) and call.json().get("tools") else None


def as_messages(call, command):
    block, delta = {"type": "text", "text": ""}, [{"type": "text_delta", "text": DONE}]
    if command:
        block = {"type": "tool_use", "id": f"toolu_{call.number}", "name": "Bash", "input": {}}
        pieces = re.findall(".{1,7}", json.dumps({"command": command}))
        delta = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    usage = {"input_tokens": 9, "output_tokens": 9}
    message = {"id": f"m{call.number}", "type": "message", "role": "assistant", "model": MODEL, "content": []}
    return [
        typed_event("message_start", message={**message, "usage": usage}),
        typed_event("content_block_start", index=0, content_block=block),
        *(typed_event("content_block_delta", index=0, delta=one) for one in delta),
        typed_event("content_block_stop", index=0),
        typed_event("message_delta", delta={"stop_reason": "tool_use" if command else "end_turn"}, usage=usage),
        typed_event("message_stop"),
    ]


def as_responses(call, command):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
    if command:
        item = {"type": "function_call", "call_id": f"c{call.number}", "name": "exec_command"}
        item["arguments"] = json.dumps({"cmd": command})
    response = {"id": f"resp_{call.number}", "output": []}
    return [
        typed_event("response.created", response=response),
        typed_event("response.output_item.done", output_index=0, item=item),
        typed_event("response.completed", response={**response, "output": [item]}),
    ]


def as_chat(call, command):
    if call.target != "/v1/chat/completions":
        return call.reply({}, 404)
    message = {"role": "assistant", "reasoning": "One step at a time.", "content": DONE}
    if command:
        offered = [tool["function"]["name"] for tool in call.json()["tools"]]
        name, field = next((name, field) for name, field in SHELL_TOOLS.items() if name in offered)
        function = {"name": name, "arguments": json.dumps({field: command})}
        message |= {
            "content": "",
            "tool_calls": [{"index": 0, "id": f"c{call.number}", "type": "function", "function": function}],
        }
    if call.json().get("stream"):
        return call.stream([event({"choices": [{"index": 0, "delta": message}]}), event("[DONE]")])
    return call.reply({"id": "c", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})


def scripted(call):
    command = next_command(call)
    if call.target.startswith("/v1/messages"):
        return call.stream(as_messages(call, command))
    if call.target == "/v1/responses":
        return call.stream(as_responses(call, command))
    return as_chat(call, command)


def installed(pattern):
    return next(ENVIRONMENT.glob(f"lib/*/site-packages/{pattern}"))


def claude_code(url):
    program = installed("claude_agent_sdk/_bundled/claude")
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return [program, "-p", TASK, "--allowedTools", "Bash"], env


def codex(url):
    provider = f'model_providers.reckon={{name="Reckon", base_url="{url}/v1", wire_api="responses"}}'
    settings = [provider, 'model_provider="reckon"', "analytics.enabled=false", "features.plugins=false"]
    flags = ["--model", "gpt-of-next-year", "--sandbox", "danger-full-access", *(f"--config={one}" for one in settings)]
    return [installed("codex_cli_bin/bin/codex"), "exec", *flags, TASK], {}


def agents_sdk(url):
    env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "none"}
    return [ENVIRONMENT / "bin/python", Path(__file__).with_name("agent.py"), MODEL, TASK], env


def front(serve, replicas, apis, **config):
    model = {"name": MODEL, "replicas": [one.url for one in replicas], "aliases": ["claude-*", "gpt-*"], "apis": apis}
    return serve(models=[model], **config)


def work(client, router, project, **settings):
    command, env = client(router.url)
    env |= {"HOME": str(project.parent), "PATH": os.environ["PATH"], **settings}
    options = {"cwd": project, "env": env, "stdin": subprocess.DEVNULL, "timeout": 120}
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.parametrize("apis", [[], ["chat"]], ids=["native", "translated"])
@pytest.mark.parametrize("client", [claude_code, codex, agents_sdk])
def test_an_agent_finishes_its_task_under_mask_and_block(serve, replica, tmp_path, client, apis):
    replicas = [replica(), replica(), replica()]
    for one in replicas:
        one.behaviour = scripted
    router = front(serve, replicas, apis, classifier={}, guards={"pii": "mask", "injection": "block"})
    project = tmp_path / "project"
    subprocess.run(["git", "init", "-q", project], check=True)
    for name in ("CLAUDE.md", "AGENTS.md"):
        (project / name).write_text("Never commit generated files. Always run the tests first.\n")

    done = work(client, router, project)
    calls = [call for one in replicas for call in one.calls]
    assert DONE in done.stdout, done.stdout + done.stderr
    assert (project / "contact.txt").read_text() == EMAIL + "\n"
    assert not any(EMAIL.encode() in call.body or b"withheld by a safety filter" in call.body for call in calls)
    assert not any(re.search(rb"\[PERSON_\d+\]\.md", call.body) for call in calls)
    assert {record["status"] for record in router.audit(len(calls)) if record.get("route")} == {200}
    turns = [call for call in calls if call.json().get("tools")]
    assert len(turns) == 3 and len({call.replica for call in turns}) == 1


@pytest.mark.parametrize("client", [claude_code, codex])
def test_an_agent_finishes_its_task_after_a_search_for_tools(serve, replica, tmp_path, client):
    def search_first(call):
        offered = {tool["function"]["name"] for tool in call.json().get("tools", [])}
        if "search_more_tools" not in offered or (has_searched and offered & set(SHELL_TOOLS)):
            return scripted(call)
        has_searched.append(True)
        function = {"name": "search_more_tools", "arguments": '{"query": "run a shell command"}'}
        deltas = [{"reasoning": "I need a shell."}, {"tool_calls": [{"index": 0, "id": "s", "function": function}]}]
        return call.stream([*(event({"choices": [{"index": 0, "delta": one}]}) for one in deltas), event("[DONE]")])

    has_searched, backend = [], replica()
    backend.behaviour = search_first
    router = front(serve, [backend], ["chat"], tools={"select": 2}, cache={"mode": "exact"})
    project = tmp_path / "project"
    subprocess.run(["git", "init", "-q", project], check=True)

    done = work(client, router, project, ENABLE_TOOL_SEARCH="false")  # Or Claude Code defers tools itself.
    assert DONE in done.stdout, done.stdout + done.stderr
    assert (project / "contact.txt").read_text() == EMAIL + "\n"
    _, *lists = (call.json()["tools"] for call in backend.calls if call.json().get("tools"))
    assert has_searched and lists[-1] == lists[-2] == lists[-3]


@pytest.mark.parametrize(("client", "words"), [(claude_code, "too long"), (codex, "ran out of room")])
def test_an_agent_recognises_an_overflow(serve, replica, tmp_path, client, words):
    server = replica()
    server.behaviour = lambda call: call.reply({"error": {"message": "This model's maximum context length is 9."}}, 400)
    subprocess.run(["git", "init", "-q", tmp_path / "project"], check=True)
    done = work(client, front(serve, [server], ["chat"]), tmp_path / "project")
    assert words in done.stdout + done.stderr
