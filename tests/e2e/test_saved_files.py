"""Outcomes, questions and labelled rows as pandas and spreadsheets save them."""

import gzip
import json
import lzma

import pytest
from harness import run

HEADER = "prompt,off_correct,on_correct,off_tokens,on_tokens,split"
CLEAN = f"{HEADER}\nOne,0,1,120,900,test\nTwo,1,1,80,700,test\n"


@pytest.fixture
def on_file(tmp_path):
    """Runs a command on a file with this content, with the screen alone."""
    (tmp_path / "c.yaml").write_text("classifier: {encoder: off}")

    def call(command, name, content, *arguments):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes({".xz": lzma.compress, ".gz": gzip.compress}.get(path.suffix, bytes)(content.encode()))
        more = ["--out", tmp_path / "out"] if command == "train" else ["--config", tmp_path / "c.yaml", "--json"]
        return run(command, tmp_path if "/" in name else path, *more, *arguments)

    return call


def last_table(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def totals(done):
    """The accuracy and mean tokens of never thinking, and of always thinking."""
    rows = {row["policy"]: row for row in last_table(done)["rows"] if row["subject"] == "(all)"}
    return [(rows[policy]["accuracy"], rows[policy]["tokens"]) for policy in ("never", "always")]


def as_json(*rows):
    return "".join(json.dumps(dict(zip(HEADER.split(","), row, strict=True))) + "\n" for row in rows)


SAVED = {
    "floats.csv": f"{HEADER}\nOne,0.0,1.0,120.0,900.0,test\nTwo,1.0,1.0,80.0,700.0,test\n",
    "booleans and index.csv": f",{HEADER}\n0,One,False,True,120,900,test\n1,Two,True,True,80,700,test\n",
    "index twice.csv": f",Unnamed: 0,{HEADER}\n0,0,One,0.0,1.0,120,900,test\n1,1,Two,1.0,1.0,80,700,test\n",
    "three decimals.csv": f"{HEADER}\nOne,0,1,120.000,900.000,test\nTwo,1,1,80.000,700.000,test\n",
    "means.csv": f"{HEADER}\nOne,0,1,120.500,1200.250,test\nTwo,1,1,79.500,399.750,test\n",
    "thousands and decimals.csv": f'{HEADER}\nOne,0,1,120.0,"1,200.0",test\nTwo,1,1,80.0,400.0,test\n',
    "decimal commas.csv": HEADER.replace(",", ";") + "\nOne;0,0;1,0;120,0;900,0;test\nTwo;1,0;1,0;80,0;700,0;test\n",
    "normalized.csv": CLEAN.replace("off_", "modes.off.").replace("on_", "modes.on."),
    "packed.csv.xz": CLEAN,
    "packed.csv.gz": CLEAN,
    "floats.jsonl": as_json(("One", 0.0, 1.0, 120.0, 900.0, "test"), ("Two", 1.0, 1.0, 80.0, 700.0, "test")),
}


@pytest.mark.parametrize("name", SAVED)
def test_outcomes_are_read_as_pandas_saves_them(on_file, name):
    assert totals(on_file("eval", name, SAVED[name])) == [(0.5, 100), (1, 800)]


def test_a_round_count_among_others_keeps_its_thousands(on_file):
    content = HEADER.replace(",", ";") + "\nOne;0;1;120;8.000;test\nTwo;1;1;80;2.000;test\n"
    assert totals(on_file("eval", "o.csv", content)) == [(0.5, 100), (1, 5000)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("o.csv", CLEAN.replace("900", gap)) for gap in ["", "NaN", "NA", "<NA>", "#N/A"]),
        ("o.jsonl", as_json(("One", 0, 1, 120, float("nan"), "test"), ("Two", 1, 1, 80, 700, "test"))),
    ],
)
def test_a_count_that_is_not_known_is_estimated(on_file, name, content):
    assert "the thinking of 1 rows" in last_table(on_file("eval", name, content))["note"]


@pytest.mark.parametrize(
    ("command", "name", "content", "cause", "remedy"),
    [
        ("eval", "o.csv", f"{HEADER}\nOne,1,,1,2,test", 'its "on_correct" is empty', "fill it in"),
        ("train", "o.csv", f"{HEADER}\nOne,1,,1,2,test", 'its "on_correct" is empty', "fill it in"),
        ("eval", "o.csv", f"{HEADER}\n,1,1,1,2,test", 'its "prompt" is empty', "fill it in"),
        ("eval", "o.csv", f"{HEADER}\nOne,0.5,1,1,2,test", 'its "off_correct" is "0.5"', "write true or false"),
        ("eval", "o.csv", "prompt,off_correct\nOne,1", 'there is no column "on_correct"', "add one to the header"),
        ("eval", "o.jsonl", as_json(("One", float("nan"), 1, 1, 2, "test")), '"off_correct" is empty', "fill it in"),
        ("eval", "o.jsonl", '{"text": "a", "modes": {"off": {}}}', 'has no "modes.off.correct"', "write each row"),
        ("eval", "o.json", '{"prompt": {"0": "a"}, "on_correct": {"0": 1}}', "not a string", 'orient="records"'),
        ("train", "l.csv", "text,category\nOne,\nTwo,", '"category" is empty in every row', "fill it in"),
        ("train", "l.csv", "text,subject\nOne,law", 'there is no column "category"', "add one to the header"),
        ("eval", "intent/l.csv", "text,category,split\nOne,,test", '"category" is empty in every row', "fill it in"),
        ("eval", "pii/l.csv", "text,spans,split\nAnn,[{'start': 0}],test", "spans are not a list", "JSON Lines"),
    ],
)
def test_an_empty_column_and_an_absent_one_each_get_their_remedy(on_file, command, name, content, cause, remedy):
    done = on_file(command, name, content)
    assert done.returncode == 1
    said, _, advised = done.stderr.partition("fix:")
    assert cause in said and remedy in advised, done.stderr


@pytest.mark.usefixtures("cached_encoder")
def test_rows_without_a_category_are_counted_and_left_out(on_file):
    rows = [f"{n},{name} number {n},{name}\n" for n in range(30) for name in ("invoice", "outage")]
    done = on_file("train", "l.csv", ",text,category\n" + "".join(rows) + "98,hm,\n99,well,\n")
    assert (done.returncode, '"category" is empty: 2' in done.stderr) == (0, True), done.stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("injection/l.csv", "text,label,split\nOne,1,test\nTwo,1.0,test\nThree,False,test"),
        (
            "injection/l.jsonl",
            "\n".join(json.dumps({"text": "a", "label": label, "split": "test"}) for label in (1.0, True, 0.0)),
        ),
    ],
)
def test_attempts_are_counted_however_their_label_is_written(on_file, name, content):
    rows = last_table(on_file("eval", name, content))["rows"]
    assert {row["kind"]: row["rows"] for row in rows if row["source"] == "all"} == {"attempts": 2, "benign": 1}


@pytest.fixture
def examine(on_file, replica, tmp_path):
    endpoint = replica()
    endpoint.behaviour = lambda call: call.reply({"choices": [{"message": {"content": "Answer: B"}}]})
    return lambda *file: on_file("eval", *file, "--endpoint", endpoint.url, "--outcomes", tmp_path / "o.jsonl")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.jsonl", '{"question": "Which?", "options": ["red", "blue"], "answer": 1.0}'),
        ("q.csv", ",question,options,answer\n0,Which?,red | blue,1"),
        ("q.csv", "question,A,B,C,options,answer\nWhich?,red,blue,,,1.0"),
        ("q.csv", "question,A,B,answer\nWhich?,1,0,0.0"),
    ],
)
def test_an_answer_names_its_option_however_the_number_is_written(examine, name, content):
    assert [accuracy for accuracy, _ in totals(examine(name, content))] == [1, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,answer\nWhich?,", 'its "answer" is empty'),
        ("question,A,B,answer\nWhich?,red,blue,2", "count from 0"),
        ("question,options,answer\nWhich?,\"['red' 'blue'\n 'green']\",B", "json.dumps"),
    ],
)
def test_a_question_that_cannot_be_graded_is_refused(examine, content, message):
    done = examine("q.csv", content)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr


def test_a_question_mark_in_a_yaml_list_gets_its_remedy(tmp_path):
    (tmp_path / "c.yaml").write_text("categories:\n  - {name: billing, examples: [Where is my invoice?]}\n")
    assert (
        "put quotes around a value that holds a ?" in run("check", "--offline", "--config", tmp_path / "c.yaml").stderr
    )
