"""Has a released program write each stored format, for tests/e2e/test_released_formats.py.

Usage: RECKON=path/to/reckon PYTHONPATH=tests/e2e python tests/released/record.py tests/released/VERSION

The folder must hold a reckon.yaml. What is recorded for a release is never changed afterwards.
"""

import hashlib
import json
import lzma
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from fake_replica import FakeReplica
from harness import MODEL, ROOT, Router, answers, chat, eventually, free_ports, key_of, run
from released_setting import CHECKPOINT, LONG_PROMPT, REQUEST, SETTINGS, TEXTS, replicas_at, tiny_encoder
from tiny_models import write_checkpoint


def succeed(*arguments, **options):
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def pack(source, target):
    target.write_bytes(lzma.compress(source.read_bytes(), preset=9 | lzma.PRESET_EXTREME))


def record_configuration(out, work):
    shutil.copy(out / "reckon.yaml", work)
    write_checkpoint(work / "encoder", CHECKPOINT)
    succeed("check", "--offline", "--config", work / "reckon.yaml")
    return json.loads(json.loads(succeed("explain", "--config", work / "reckon.yaml", "--json", REQUEST))["body"])


def operate(work, replicas, **settings):
    """Gives an order of each kind, and then sends a long prompt and stores a response as each tenant."""
    models = [{"name": MODEL, "replicas": [one.url for one in replicas]}]
    router = Router(work, {"models": models, "classifier": {"encoder": "off"}, **SETTINGS, **settings})
    router.await_ready()
    assert router.api("forget", "a").status == router.api("quarantine", replicas[0].url).status == 200
    assert router.api("weight", "hashing", weight=0.25).status == 200
    facts = {"salts": {}, "responses": {}}
    for name in "ab":
        assert router.send(chat(LONG_PROMPT), headers=key_of(name)).status == 200
        call = max((call for one in replicas for call in one.calls), key=lambda call: call.number)
        facts["salts"][name] = call.json()["cache_salt"]
    for number in range(6):
        name = router.send({"input": f"Hello {number}"}, "/v1/responses", headers=key_of("a")).json()["id"]
        call = max((call for one in replicas for call in one.calls), key=lambda call: call.number)
        facts["responses"][name] = replicas.index(call.replica)
    return router, facts


def record_state_and_audit(out, work):
    router, facts = operate(work, replicas_at(FakeReplica, 1))
    router.stop()
    shutil.copy(work / "reckon-state.json", out / "state.json")
    shutil.copy(work / "audit.jsonl", out)
    return {"salts": facts["salts"]}


def record_valkey(out, work):
    """As an append-only file, which is the commands that the router sent."""
    [port] = free_ports(1)
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--appendonly", "yes", "--dir", work]
    with subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL) as store:
        router, facts = operate(work, replicas_at(FakeReplica, 2), valkey={"address": f"127.0.0.1:{port}"})
        eventually(lambda: router.metric("reckon_valkey_up"))
        facts["indexed_tokens"] = router.metric("reckon_replica_indexed_tokens")
        router.stop()
        store.terminate()
    pack(next(work.glob("appendonlydir/*.incr.aof")), out / "valkey.aof.xz")
    return facts


def record_outcomes(out, work):
    def answer(call):
        thinks = call.json()["chat_template_kwargs"]["enable_thinking"]
        message = {"content": f"Answer: {4 if thinks else 6}"}
        call.reply({"choices": [{"message": message}], "usage": {"completion_tokens": 700 if thinks else 100}})

    endpoint = FakeReplica()
    endpoint.behaviour = answer
    rows = ["2 + 2,4", "8 / 2,4", "5 - 1,4", "2 × 3,6"]
    (out / "questions.csv").write_text("question,answer,category,split\n" + "".join(f"{r},math,test\n" for r in rows))
    (out / "outcomes.jsonl").unlink(missing_ok=True)
    succeed("eval", out / "questions.csv", "--endpoint", endpoint.url, "--outcomes", out / "outcomes.jsonl")


def record_models(out, work):
    chance = random.Random(1)
    words = {"billing": "invoice refund charge card payment receipt", "outage": "server crash timeout down error slow"}
    rows = [(" ".join(chance.sample(words[name].split(), 4)), name) for name in words for _ in range(60)]
    for folder in ["intent", "outcomes"]:
        (work / folder).mkdir()
    (work / "intent/own.csv").write_text("text,category\n" + "".join(f"{text},{name}\n" for text, name in rows))
    outcomes = "".join(f"{text},{name == 'billing'},true,100,700\n" for text, name in rows)
    (work / "outcomes/own.csv").write_text("text,off_correct,on_correct,off_tokens,on_tokens\n" + outcomes)
    env = tiny_encoder(work)
    succeed("train", work, "--encoder", "reckon/tiny", "--out", work / "models", env=env)
    for name in ["subject", "reasoning"]:
        pack(work / f"models/{name}.safetensors", out / f"{name}.safetensors.xz")
    (work / "c.yaml").write_text("classifier: {models: models}\nguards: {pii: off, injection: off}")
    return answers("classify", "--config", work / "c.yaml", texts=TEXTS, env=env)


def record_weights(out, work):
    [row] = answers("embed", "--model", "reckon/tiny", texts=["a b c"], env=tiny_encoder(work))
    pack(next(work.glob("cache/weights/*")), out / "weights.safetensors.xz")
    return row["embedding"]


def record_adapters(out, work):
    """`train` copies these to a user's folder. They are over 1 MB each, so only the default one is kept."""
    (out / "fast").mkdir(exist_ok=True)
    pack(ROOT / "models/fast/adapter.safetensors", out / "fast/adapter.safetensors.xz")
    found = sorted(ROOT.glob("models/*/adapter.safetensors"))
    return {path.parent.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in found}


def main():
    out, expected = Path(sys.argv[1]).resolve(), {}
    parts = [record_configuration, record_state_and_audit, record_valkey, record_outcomes]
    for record in [*parts, record_models, record_weights, record_adapters]:
        with tempfile.TemporaryDirectory() as work:
            if facts := record(out, Path(work)):
                expected[record.__name__.removeprefix("record_")] = facts
    (out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
