"""Routers for the dashboard to look at."""

import contextlib

from fake_replica import FakeReplica, chat_answer
from harness import GREETING, MODEL, PROOF, Router, chat, key_of, tenants

HOSTILE = "<img src=x onerror=document.title='run'>"
PERSONAL = "Write to jo@example.com about the invoice."
GAUGES = b"vllm:kv_cache_usage_perc 0.42\nvllm:num_requests_running 0\nvllm:num_requests_waiting 0\n"
PROMPTS = [{"name": "shop", "versions": {"v1": "Old.", "v2": "New."}, "current": "v1"}]


def api(router, name, target=None, headers=None):
    reply = router.api(name, target, headers)
    assert reply.status == 200, reply.error()
    return reply.json()


def answer_with_usage(call):
    """A quarter of each prompt was cached, and thinking takes 500 tokens."""
    thinks = call.json().get("chat_template_kwargs", {}).get("enable_thinking", True)
    usage = {"prompt_tokens": 100, "completion_tokens": 520 if thinks else 20}
    call.reply({**chat_answer(call)[0], "usage": {**usage, "prompt_tokens_details": {"cached_tokens": 25}}})


@contextlib.contextmanager
def running(folder, replicas=1, **config):
    with contextlib.ExitStack() as stack:
        fleet = sorted((FakeReplica() for _ in range(replicas)), key=lambda one: one.port)
        for one in fleet:
            stack.callback(one.kill)
            one.behaviour, one.pages["/metrics"] = answer_with_usage, GAUGES
        models = [{"name": MODEL, "replicas": [one.url for one in fleet]}]
        router = Router(folder, {"models": models, "classifier": {"encoder": "off"}, "threads": 1, **config})
        stack.callback(router.stop)
        router.await_ready()
        router.replicas = fleet
        yield router


@contextlib.contextmanager
def busy_router(folder):
    """Twelve requests served, of which three think, and one refused."""
    config = tenants("acme", globex={"weight": 2, "limits": {"requests_per_minute": 1, "concurrency": 4}})
    config["prompts"] = PROMPTS
    config["database"] = "reckon.db"
    config["rules"] = [{"name": "billing", "when": {"keywords": ["invoice"]}, "then": {"prompt": "shop"}}]
    config["rollouts"] = [{"name": "new-tone", "weight": 1, "prompt": "shop", "version": "v2"}]
    with running(folder, replicas=2, **config) as router:
        for name, text in {"proof-1": PROOF, "proof-2": PROOF, "proof-3": PROOF, "personal": PERSONAL}.items():
            router.send(chat(text), headers={**key_of("acme"), "x-request-id": name})
        rules = " ".join(f"Rule{n} says to be helpful{n}." for n in range(80))
        for day in range(7):
            system = {"role": "system", "content": f"Today is day{day}. {rules}"}
            router.send(chat(messages=[system, {"role": "user", "content": GREETING}]), headers=key_of("acme"))
        assert [router.send(chat(), headers=key_of("globex")).status for _ in range(2)] == [200, 429]
        router.resource("POST", "keys", tenant="acme", name="indexer", limits={"budget": {"tokens": 10**6}})
        router.audit(14)
        yield router
