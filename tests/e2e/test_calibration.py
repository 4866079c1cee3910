import json
import re
import shutil
import xml.dom.minidom

import pytest
from harness import ROOT, answers, run

pytestmark = [pytest.mark.usefixtures("cached_encoder"), pytest.mark.numeric]

# The opposite of what the shipped predictor expects: this model needs to think about rivers, and not about sums.
RIVER = "Which river flows through district {} of the northern valley, and why is it named so?"
SUM = "A crate holds {} jars and 12 are broken. How many whole jars are in 7 crates?"
QUESTIONS = [(text.format(n), str(n)) for n in range(20, 70) for text in (RIVER, SUM)]


def student(call):
    request = call.json()
    text, thinks = request["messages"][0]["content"], request["chat_template_kwargs"]["enable_thinking"]
    answer = re.search(r"\d+", text)[0] if thinks or "crate" in text else "0"
    message = {"content": f"<think>1</think>It is 3 or 4.\n**Answer:** {answer}."}
    call.reply({"choices": [{"message": message}], "usage": {"completion_tokens": 700 if thinks else 100}})


@pytest.fixture
def endpoint(replica):
    one = replica()
    one.behaviour = student
    return one


@pytest.fixture
def questions(tmp_path):
    rows = "".join(f'"{question}";{answer}\r\n' for question, answer in QUESTIONS)
    (tmp_path / "q.csv").write_text(f"\ufeffOur questions;\r\nQuestion;ANSWER\r\n{rows}", newline="")
    return tmp_path / "q.csv"


def predicted(tmp_path, folder):
    (tmp_path / "c.yaml").write_text(f"classifier: {{models: {folder}}}")
    texts = [RIVER.format(99), SUM.format(99), "Hello!"]
    return [row["reasoning"] for row in answers("classify", "--config", tmp_path / "c.yaml", texts=texts)]


def test_calibrate_resumes_and_fits_the_users_model(endpoint, questions, tmp_path):
    command = ["calibrate", questions, "--endpoint", endpoint.url, "--out", tmp_path / "out", "--concurrency", 1]
    endpoint.behaviour = lambda call: student(call) if len(endpoint.calls) <= 60 else call.reply({"error": "no"}, 400)
    assert "run the command again" in run(*command).stderr
    with (tmp_path / "out/outcomes.jsonl").open("a") as journal:
        journal.write('{"prompt": "cut sho')
    endpoint.behaviour = student
    done = run(*command)
    assert done.returncode == 0, done.stderr
    assert len(endpoint.calls) == 201
    river, crates, hello = predicted(tmp_path, "out")
    assert (river["mode"], crates["mode"], hello["mode"]) == ("on", "off", "off")
    assert 500 < river["cost"] < 720


def test_train_keeps_a_better_predictor(tmp_path):
    def write(name, learnt):
        rows = ["prompt,off_correct,on_correct,split"]
        for index, (text, _) in enumerate(QUESTIONS):
            split = "test" if index % 10 < 2 else "train"
            rows.append(f'"{text}",{(learnt if split == "train" else "river") not in text},TRUE,{split}')
        (tmp_path / name).write_text("\n".join(rows))
        return tmp_path / name

    assert run("train", write("good.csv", "river"), "--out", tmp_path / "out").returncode == 0
    before = (tmp_path / "out/reasoning.safetensors").read_bytes()
    refused = run("train", write("bad.csv", "crate"), "--out", tmp_path / "out")
    assert (refused.returncode, "--force" in refused.stderr) == (1, True)
    assert (tmp_path / "out/reasoning.safetensors").read_bytes() == before


@pytest.mark.parametrize(
    ("table", "asked", "reply"),
    [
        ("question,A,B,answer\nWhich?,red,blue,blue", "B. blue", "Answer: B"),
        ("question,options,answer\nWhich?,red | blue,B", "B. blue", "Answer: B"),
        ('question,options,answer\nWhich?,"[""red"",""blue""]",blue', "B. blue", "Answer: B"),
        ('question,answer\nHow many?,"2 * 9 = 18\n#### 18"', "How many?", "Answer: 18"),
    ],
)
def test_options_and_worked_answers_are_graded(endpoint, tmp_path, table, asked, reply):
    (tmp_path / "q.csv").write_text(table)
    endpoint.behaviour = lambda call: call.reply({"choices": [{"message": {"content": reply}}]})
    run("eval", tmp_path / "q.csv", "--endpoint", endpoint.url, "--outcomes", tmp_path / "o.jsonl")
    assert asked in endpoint.calls[0].json()["messages"][0]["content"]
    assert json.loads((tmp_path / "o.jsonl").read_text())["modes"]["on"]["correct"]


@pytest.mark.parametrize("tokens", ["1200", "1,200", "1.200", "1 200", "1200,0"])
def test_token_counts_may_have_separators(tmp_path, tokens):
    rows = "".join(f"Question {n};1;1;10;{tokens};test\n" for n in range(4))
    (tmp_path / "o.csv").write_text("prompt;off_correct;on_correct;off_tokens;on_tokens;split\n" + rows)
    table = json.loads(run("eval", tmp_path / "o.csv", "--json").stdout.splitlines()[-1])
    assert {row["tokens"] for row in table["rows"] if row["policy"] == "always"} == {1200}


def test_eval_runs_live_and_replays(endpoint, questions, tmp_path):
    live = ["--endpoint", endpoint.url, "--outcomes", tmp_path / "o.jsonl", "--plot", tmp_path / "p.svg"]
    table = json.loads(run("eval", questions, *live, "--json").stdout.splitlines()[-1])
    totals = {row["policy"]: (row["accuracy"], row["tokens"]) for row in table["rows"] if row["subject"] == "(all)"}
    assert (totals["never"], totals["always"]) == ((0.5, 100), (1, 700))
    assert table["note"].startswith("Measured")
    assert xml.dom.minidom.parse(str(tmp_path / "p.svg")).getElementsByTagName("polyline")
    assert "Replayed: no model was run" in run("eval", tmp_path / "o.jsonl").stdout


def test_a_left_out_set_is_ranked_by_what_holds_within_the_others(tmp_path):
    """In each set, thinking helps with the questions that have more numbers. Across the sets, the opposite holds."""
    for name in ["intent", "outcomes", "everyday", "out"]:
        (tmp_path / name).mkdir()
    (tmp_path / "intent/a.jsonl").write_text('{"text": "Add two numbers", "category": "math"}')
    (tmp_path / "everyday/a.jsonl").write_text('{"text": "Hello"}')
    shutil.copy(ROOT / "models/fast/subject.safetensors", tmp_path / "out")
    for name, fewest, gains in [("apples", 0, (8, 10)), ("boats", 12, (0, 2)), ("coins", 4, (2, 8))]:
        rows = []
        for index in range(2000):
            more = index % 2
            text = f"Sum the {name}: " + " ".join(["7"] * (fewest + 3 * more))
            rows.append({"prompt": text, "off_correct": index // 2 % 10 >= gains[more], "on_correct": True})
        lines = [json.dumps({**row, "split": "train"}) for row in rows]
        (tmp_path / f"outcomes/{name}.jsonl").write_text("\n".join(lines))
    done = run("train", tmp_path, "--out", tmp_path / "out", "--only", "reasoning", "--leave-out", "--json")
    assert done.returncode == 0, done.stderr
    [coins] = [row for row in json.loads(done.stdout)["rows"] if row["data_set"] == "coins"]
    assert (coins["split"], coins["rows"], coins["trained_on"]) == ("all", 2000, None)
    assert coins["left_out"] == pytest.approx(0.65)  # The best order: the half that has 80% of the gain goes first.
