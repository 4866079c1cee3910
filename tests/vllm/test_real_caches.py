"""The prefix index and the salts, against what two real replicas report. Run with -rP to see the figures."""

import random
import subprocess
import sys

import pytest
from harness import ROOT, key_of, tenants
from real_vllm import MODEL

pytestmark = pytest.mark.timeout(1200)

WORDS = ["the", "river", "ran", "past", "a", "quiet", "mill", "where", "two", "old", "friends", "would", "sit"]


def passage(generator, words):
    return " ".join(generator.choices(WORDS, k=words))


def converse(router):
    """Five conversations of three turns, interleaved.

    Gives the predicted and the reported cached tokens, as shares of the real input.
    """
    generator, conversations = random.Random(router.port), [[] for _ in range(5)]
    for messages in conversations * 3:
        messages.append({"role": "user", "content": passage(generator, 60 if messages else 300)})
        assert router.send({"messages": messages, "max_tokens": 1}).status == 200
        messages.append({"role": "assistant", "content": "I see."})
    router.audit(15)
    names = ["reckon_predicted_tokens_total", "reckon_tokens_total"]
    return [router.metric(name, kind="cached") / router.metric(names[1], kind="input") for name in names]


def test_predicted_hits_agree_with_the_replicas_and_beat_round_robin(serve, vllms):
    rates = {}
    for policy, events in [("auto", True), ("auto", False), ("round-robin", False)]:
        models = [{"name": MODEL, "replicas": vllms, "kv_events": events}]
        router = serve(models=models, scheduling={"policy": policy})
        rates[policy, events] = converse(router)
        assert router.metric("reckon_replica_kv_events") == 2 * events
    print(rates)
    assert all(abs(predicted - reported) < 0.05 for predicted, reported in rates.values())
    assert min(rates["auto", True][1], rates["auto", False][1]) > rates["round-robin", False][1] + 0.15


def test_a_tenant_hits_its_own_cache_and_not_anothers(serve, vllms):
    router = serve(arguments=["--backend", vllms[0]], **tenants("a", "b"))
    request = {"messages": [{"role": "user", "content": passage(random.Random(0), 200)}], "max_tokens": 1}
    usages = [router.send(request, headers=key_of(name)).json()["usage"] for name in "aab"]
    assert [(usage["prompt_tokens_details"] or {}).get("cached_tokens", 0) > 100 for usage in usages] == [0, 1, 0]


def test_the_timing_attack_works_only_without_salts(vllms):
    subprocess.run([ROOT / "scripts/setup.sh", "proxies"], check=True)
    command = [ROOT / ".venv-proxies/bin/python", ROOT / "bench/fleet.py", "--only", "isolation", "--model", MODEL]
    command += ["--port", vllms[1].rpartition(":")[2], "--trials", "30", "--tokens", "120"]
    table = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    sys.stdout.write(table)
    salted, open_cache = (float(line.split("|")[2]) for line in table.strip().splitlines()[-2:])
    assert 0.25 < salted < 0.75 and open_cache > 0.9
