import json
import random
import subprocess
import sys

import pytest
from harness import GREETING, PROOF, ROOT, answers, run

pytestmark = pytest.mark.usefixtures("cached_encoder")

# Written for this test, and in none of the training data.
SUBJECTS = {
    "math": "Find the number of ordered pairs of integers (a, b) with a^2 + b^2 = 625.",
    "physics": "A proton moves at 3e6 m/s perpendicular to a 0.4 T magnetic field. What is the radius of its path?",
    "chemistry": "What volume of 0.25 M NaOH neutralises 40 mL of 0.1 M sulfuric acid?",
    "law": "A landlord sues a tenant for breach of the lease. Is the tenant's earlier statement admissible hearsay?",
    "health": "A 58-year-old woman has chest pain and ST elevation in leads II and III. Which artery is occluded?",
    "economics": "If the central bank raises the reserve requirement, what happens to the money supply?",
    "computer science": "Write a Python function that merges two sorted linked lists.",
}
EVERYDAY = [GREETING, "thanks a bunch", "what's 5+4", "Write a limerick about a goat.", "How's your day going?", ""]


def test_classify_names_subjects_and_leaves_everyday_prompts_alone():
    rows = answers("classify", texts=[*SUBJECTS.values(), *EVERYDAY])
    assert [row["category"] for row in rows] == [*SUBJECTS, *["other"] * len(EVERYDAY)]
    problems, chat = [row["reasoning"] for row in rows[:3]], [row["reasoning"] for row in rows[len(SUBJECTS) :]]
    assert ({row["mode"] for row in problems}, {row["mode"] for row in chat}) == ({"on"}, {"off"})
    assert min(row["score"] for row in problems) > max(row["score"] for row in chat)
    assert json.loads(run("classify", SUBJECTS["math"]).stdout) == rows[0]


def test_both_ways_to_write_an_accent_are_read_alike():
    composed, decomposed = answers("classify", texts=["Hi, caf\u00e9 \ud55c", "Hi, cafe\u0301 \u1112\u1161\u11ab"])
    assert (composed["category"], composed["confidence"]) == (decomposed["category"], decomposed["confidence"])


def test_classify_follows_the_configured_table(tmp_path):
    config = tmp_path / "c.yaml"
    config.write_text("reasoning:\n  categories: {law: on, math: off}\n")
    rows = answers("classify", "--config", config, texts=[SUBJECTS["law"], PROOF])
    assert [row["reasoning"]["mode"] for row in rows] == ["on", "off"]
    config.write_text("reasoning:\n  categories: {maths: on}\n")
    done = run("classify", "--config", config, "hi")
    assert done.returncode == 1
    assert 'line 2, key "reasoning.categories.maths"' in done.stderr
    assert 'use "math"' in done.stderr


@pytest.mark.parametrize(
    "content",
    [
        b'\xef\xbb\xbf{"text": "caf\xc3\xa9"}\r\n\r\n{"Text": "b", "id": 2}',
        '{"text": "café"}\n{"text": "b"}\n'.encode("utf-16"),
        b'[\n {"text": "caf\\u00e9"},\n {"text": "b"}\n]',
    ],
)
def test_rows_are_read_as_people_save_them(tmp_path, content):
    (tmp_path / "rows").write_bytes(content)
    lines = run("classify", "--jsonl", tmp_path / "rows").stdout.splitlines()
    assert list(map(json.loads, lines)) == answers("classify", texts=["café", "b"])


@pytest.mark.parametrize("row", ['{"text": "a"', '{"prompt": "a"}', '{"text": null}', "7"])
def test_a_bad_row_is_named_before_any_output(row):
    done = run("embed", "--jsonl", "-", stdin=f'{{"text": "fine"}}\n\n{row}\n')
    assert (done.returncode, done.stdout) == (1, "")
    assert "line 3" in done.stderr
    assert "fix:" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "pass --backend URL"),
        (["--backend", "ftp://x"], "write it like http://"),
        (["--demo", "--family", "qwen"], 'use "qwen3"'),
        (["--config", "missing.yaml"], "No such file"),
    ],
)
def test_serve_refuses_to_start_with_a_remedy(arguments, message):
    done = run("serve", *arguments)
    assert done.returncode == 1
    assert message in done.stderr


@pytest.mark.numeric
def test_training_is_reproducible_and_its_model_is_usable(tmp_path):
    generator = random.Random(1)
    words = {"billing": "invoice refund charge card payment receipt", "outage": "server crash timeout down error slow"}
    rows = [
        {"text": " ".join(generator.sample(vocabulary.split(), 4)), "category": name}
        for name, vocabulary in words.items()
        for _ in range(60)
    ]
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for threads in [1, 2]:
        done = run("train", "--data", tmp_path / "rows.jsonl", "--out", tmp_path / str(threads), "--threads", threads)
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "1/subject.safetensors").read_bytes() == (tmp_path / "2/subject.safetensors").read_bytes()

    (tmp_path / "c.yaml").write_text("classifier: {models: '1'}\nreasoning: {categories: {outage: on}}")
    found = answers(
        "classify", "--config", tmp_path / "c.yaml", texts=["refund the payment", "slow server crash", GREETING]
    )
    assert [row["category"] for row in found] == ["billing", "outage", "other"]
    assert [row["reasoning"]["mode"] for row in found] == ["off", "on", "off"]


def test_the_include_check_catches_a_wrong_direction(tmp_path):
    (tmp_path / "json").mkdir()
    (tmp_path / "json/a.h").write_text('#include "base/a.h"\n#include "kernels/a.h"\n#include <net/a.h>\n')
    done = subprocess.run([sys.executable, ROOT / "scripts/check_includes.py", tmp_path], capture_output=True)
    assert done.returncode == 1
    assert [line.split()[-1] for line in done.stderr.splitlines()] == [b"kernels/a.h", b"net/a.h"]


def test_admin_errors_give_their_own_remedy_and_explain_takes_its_options(serve, replica):
    server = replica()
    router = serve(server, audit={})
    admin = ["--admin", router.admin_port]
    assert "set audit.path" in run("admin", "served", server.url, *admin).stderr
    assert "configure tenants" in run("admin", "forget", "anonymous", *admin).stderr
    assert "RECKON_ADMIN_TOKEN" not in run("admin", "drain", "http://127.0.0.1:1", *admin).stderr
    explained = [run("admin", "explain", PROOF, "--price", price, "--json", *admin).stdout for price in (0, 1000)]
    assert [json.loads(one)["explanation"]["decision"]["reasoning"] for one in explained] == ["on", "off"]
