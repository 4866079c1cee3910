"""A right answer is either understood or refused: it is never graded as wrong in silence."""

import json

import pytest
from harness import run


@pytest.mark.parametrize("written", ["1.250", "1 250", "１２５０", "#DIV/0!"])
def test_an_answer_as_a_spreadsheet_saves_it(replica, tmp_path, written):
    one = replica()
    reply = {"choices": [{"message": {"content": "Answer: 1250"}}], "usage": {"completion_tokens": 9}}
    one.behaviour = lambda call: call.reply(reply)
    (tmp_path / "c.yaml").write_text("classifier: {encoder: off}")
    (tmp_path / "q.csv").write_text(f"question;answer\nWhat is 5 times 250?;{written}\nWhat is half of 5?;2,5\n")
    outcomes = tmp_path / "outcomes.jsonl"
    done = run(
        "eval", tmp_path / "q.csv", "--config", tmp_path / "c.yaml", "--endpoint", one.url, "--outcomes", outcomes
    )
    assert ("line 2" in done.stderr) == written.startswith("#"), done.stderr
    if not written.startswith("#"):
        rows = [json.loads(line) for line in outcomes.read_text().splitlines()]
        assert next(row for row in rows if "250" in row["prompt"])["modes"]["on"]["correct"]
