"""bench/thinking.py, against a replica whose right and wrong answers are known."""

import json
import lzma
import re
import subprocess
import sys

import pytest
from harness import ROOT, eventually, run
from thinking_questions import choose
from thinking_report import with_intervals

pytestmark = [pytest.mark.usefixtures("cached_encoder"), pytest.mark.numeric]

# The replica gets the first kind right only if it thinks, and the others always.
KINDS = {
    "proof": "Let n be a positive integer. Find the remainder when n^3 - n + {} is divided by 6000, and prove it.",
    "chat": "Hello! Please say the number {}.",
    "law": "Which court hears an appeal under section {} of the contract statute?",
    "economics": "What happens to demand and inflation when the central bank sets interest at {} percent?",
}


def student(call):
    text, thinks = call.json()["messages"][0]["content"], call.json()["chat_template_kwargs"]["enable_thinking"]
    answer = re.search(r"\b1\d\d\b", text)[0] if thinks or "prove" not in text else "0"
    message = {"content": f"Answer: {answer}"}
    call.reply({"choices": [{"message": message}], "usage": {"completion_tokens": 500 if thinks else 100}})


def write_rows(path, rows):
    path.parent.mkdir(exist_ok=True)
    with (lzma.open if path.suffix == ".xz" else open)(path, "wt") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def bench(*arguments):
    command = [sys.executable, ROOT / "bench/thinking.py", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def cells(report, name):
    return next(line for line in report.splitlines() if line.startswith(f"| {name} |")).strip("| ").split(" | ")[1:]


def test_a_killed_run_resumes_and_agrees_with_eval(replica, tmp_path):
    rows = [
        {"question": text.format(n), "answer": str(n), "category": kind, "split": "test"}
        for kind, text in KINDS.items()
        for n in range(100, 105)
    ]
    write_rows(tmp_path / "q.jsonl", rows)
    server, out = replica(), tmp_path / "run"
    server.behaviour = lambda call: student(call) if len(server.calls) <= 12 else call.await_close()
    arguments = [tmp_path / "q.jsonl", "--out", out, "--endpoint", server.url, "--concurrency", 1]
    with bench(*arguments) as first:
        try:
            eventually(lambda: len(server.calls) == 13, 60)
            assert "another run is using" in bench(*arguments).communicate()[1]
            assert "answered 6 of 20" in bench("--report", "--out", out).communicate()[0]
        finally:
            first.kill()
    for name in ["outcomes.jsonl", "replies.jsonl"]:
        with (out / name).open("a") as file:
            file.write('{"cut sho')
    assert "began with other questions" in bench(*arguments, "--seed", 1).communicate()[1]
    assert "began with other settings" in bench(*arguments, "--max-tokens", 9).communicate()[1]

    server.behaviour = student
    report, errors = bench(*arguments).communicate()
    assert "answered 20 of 20" in report, errors
    assert len(server.calls) == 41
    assert [cell.split()[0] for cell in cells(report, "never")[:5]] == ["0", "75.0", "25.0", "100", "80"]
    assert cells(report, "proof")[:5] == ["5", "0", "5", "100", "500"]
    replayed = json.loads(run("eval", out / "outcomes.jsonl", "--json").stdout.splitlines()[-1])["rows"]
    totals = {row["policy"]: [100 * row["accuracy"], row["tokens"]] for row in replayed if row["subject"] == "(all)"}
    assert totals["table"] != totals["reckon"]
    for name, policy in {"always": "always", "the paper's table": "table", "the predictor": "reckon"}.items():
        assert [float(cells(report, name)[column].split()[0]) for column in (1, 3)] == pytest.approx(totals[policy])
    requests = [json.loads(line)["request"] for line in (out / "replies.jsonl").read_text().splitlines()]
    assert ["logprobs" in request for request in requests] == [True, False] * 20


def test_a_live_run_is_graded_by_the_replies_that_its_clients_got(replica, tmp_path):
    rows = [
        {"question": KINDS[kind].format(n), "answer": str(n), "category": kind, "split": "test"}
        for kind in ["proof", "chat", "law"]
        for n in range(100, 170)
    ]
    write_rows(tmp_path / "q.jsonl", rows)
    server, out = replica(), tmp_path / "run"
    server.behaviour = student
    arguments = ["--out", out, "--endpoint", server.url, "--concurrency", 2, "--max-loss", 10, "--budget", 99]
    report, errors = bench(tmp_path / "q.jsonl", *arguments).communicate()
    assert "answered 210 of 210" in report, errors
    served = [json.loads(line) for line in (out / "live.jsonl").read_text().splitlines()]
    lost = sum("prove" in row["prompt"] and not row["thinks"] for row in served)
    assert not all(row["thinks"] for row in served)
    assert float(cells(report, "the loop")[2].split()[0]) == pytest.approx(100 * lost / 210, abs=0.06)
    bodies = [call.json() for call in server.calls if call.target.endswith("completions")]
    assert len(bodies) < 2.2 * len(rows)
    assert all(("thinking_token_budget" in body) == body["chat_template_kwargs"]["enable_thinking"] for body in bodies)


def test_intervals_are_paired_and_as_wide_as_the_binomials():
    def row(is_right):
        mode = {"correct": is_right, "tokens": 1, "seconds": 1}
        return {"modes": {"off": mode, "on": mode}}

    accuracy, lost, *_ = with_intervals([row(True), row(False)] * 200, [0] * 400)
    assert [float(n) for n in re.findall(r"[\d.]+", accuracy)] == pytest.approx([50, 45.1, 54.9], abs=0.6)
    assert lost == "0.0 (0.0 to 0.0)"


def test_the_mix_is_seeded_shuffled_short_and_from_test_splits(tmp_path):
    def rows(name, **fields):
        kinds = [("test", "short"), ("train", "seen"), ("dev", "seen"), ("test", "long" * 101)]
        return [
            {"prompt": f"{name} {n} {text}", "key": f"{n}{split}{text}", "split": split, **fields}
            for n in range(60)
            for split, text in kinds
        ]

    samples = {"drafts": [{"answer": "3", "correct": False}], "thinks": [{"answer": "7", "correct": True}]}
    files = {
        "intent/mmlu_pro": rows("mmlu", category="law", answer="B"),
        "thinking-traces/gsm8k.qwq-32b": rows("gsm", expected="5", answer="6"),
        "drafts/exams.gpt-4": rows("arc", task="arc_challenge", **samples),
        "drafts/reasoning_gym.gemma-3-27b-qwq-32b": rows("gym", task="arithmetic/gcd", **samples),
    }
    for name, content in files.items():
        write_rows(tmp_path / f"{name}.jsonl.xz", content)
    questions = choose(tmp_path, 0)
    assert questions == choose(tmp_path, 0) != choose(tmp_path, 1)
    assert len(questions) == 12 + 60 + 20 + 35 and all("short" in row["prompt"] for row in questions)
    assert all(("the letter" in row["prompt"]) == (row["answer"] == "B") for row in questions)
    first = {(row["category"], row["answer"]) for row in questions[:40]}
    assert first == {("MMLU-Pro law", "B"), ("GSM8K", "5"), ("ARC-Challenge", "7"), ("Reasoning Gym", "7")}


def test_a_question_with_two_answers_is_left_out(tmp_path):
    pairs = [("same", "A"), ("same", "A"), ("differs", "A"), ("differs", "B")]
    write_rows(tmp_path / "q.jsonl", [{"question": q, "options": ["x", "y"], "answer": a} for q, a in pairs])
    assert [row["question"] for row in choose(tmp_path / "q.jsonl", 0)] == ["same"]


def test_a_file_without_splits_gets_those_of_the_training_data(tmp_path):
    wanted = {"What is 1 + 2?": "train", "What is 2 + 2?": "dev", "What is 3 + 2?": "test", "WHAT IS 3+2": "test"}
    write_rows(tmp_path / "q.jsonl", [{"question": question, "answer": "0"} for question in wanted])
    assert {row["question"]: row["split"] for row in choose(tmp_path / "q.jsonl", 0)} == wanted
