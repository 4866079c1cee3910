"""Chooses the questions of the thinking benchmark, in an order in which any prefix is a fair sample."""

import hashlib
import json
import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import OPENERS

Row = dict[str, Any]

LONGEST_PROMPT = 400  # In characters.
# `reckon eval` ends every question with this.
ANSWER_REQUEST = '\n\nEnd your reply with a line of the form "Answer: ...".'
# A small model often repeats the option's text, which the grader would count as wrong.
LETTER_REQUEST = "\n\nYour final answer must be the letter of an option."
# Reasoning Gym's tasks whose one right answer is a whole number, which leaves the grader no doubt.
GYM_TASKS = {
    "algebra/simple_equations",
    "algorithmic/letter_counting",
    "arithmetic/chain_sum",
    "arithmetic/gcd",
    "arithmetic/lcm",
    "arithmetic/leg_counting",
    "arithmetic/products",
    "cognition/number_sequence",
    "logic/aiw",
}
# Its tasks whose answer is one word. Where two answers' words differ, the reasoning loop has to ask its judge.
GYM_WORD_TASKS = {
    "algorithmic/spell_backward",
    "arithmetic/calendar_arithmetic",
    "cognition/color_cube_rotation",
    "graphs/family_relationships",
}


def read_rows(path: Path) -> list[Row]:
    try:
        with OPENERS.get(path.suffix, open)(path, "rb") as lines:
            return [json.loads(line) for line in lines if line.strip()]
    except (OSError, ValueError) as error:
        raise SystemExit(f"error: cannot read {path}: {error}; it must have one JSON object on each line") from error


def accepted_answer(row: Row) -> str:
    """A file of drafts has no answer key, but it has the answers that its source graded as right."""
    answers = {str(sample["answer"]) for sample in row["drafts"] + row["thinks"] if sample["correct"]}
    return answers.pop() if len(answers) == 1 else ""


def candidates(data: Path) -> Iterator[tuple[str, int, Row, str]]:
    """Each row with its group, the most that the group may contribute, and its answer."""
    for row in read_rows(data / "intent/mmlu_pro.jsonl.xz"):
        yield f"MMLU-Pro {row['category']}", 12, row, row["answer"]
    for row in read_rows(data / "thinking-traces/gsm8k.qwq-32b.jsonl.xz"):
        yield "GSM8K", 70, row, row["expected"]
    for row in read_rows(data / "drafts/exams.gpt-4.jsonl.xz"):
        if row["task"] == "arc_challenge":
            yield "ARC-Challenge", 20, row, accepted_answer(row)
    for row in read_rows(data / "drafts/reasoning_gym.gemma-3-27b-qwq-32b.jsonl.xz"):
        answer = accepted_answer(row)
        if row["task"] in GYM_TASKS and re.fullmatch(r"-?\d+", answer):
            yield "Reasoning Gym", 35, row, answer
        if row["task"] in GYM_WORD_TASKS and answer.isalpha():
            yield "Reasoning Gym, in words", 15, row, answer


def mix(data: Path, chance: random.Random) -> list[Row]:
    """Only test splits are used, since the shipped predictor was trained and tuned on the others."""
    groups: dict[tuple[str, int], dict[str, Row]] = defaultdict(dict)
    for group, most, row, answer in candidates(data):
        if answer and row["split"] == "test" and len(row["prompt"]) <= LONGEST_PROMPT:
            prompt = row["prompt"] + (LETTER_REQUEST if re.fullmatch("[A-J]", answer) else "")
            question = {"prompt": prompt, "answer": answer, "category": group, "split": "test"}
            groups[group, most][row["key"]] = question
    return [
        question
        for (_, most), questions in groups.items()
        for question in chance.sample(list(questions.values()), min(most, len(questions)))
    ]


def without_contradictions(rows: list[Row]) -> list[Row]:
    """MMLU-Pro repeats some questions. One is kept if the answers agree, and otherwise none."""
    repeats = defaultdict(list)
    for row in rows:
        repeats[json.dumps(row.get("prompt") or row)].append(row)
    return [same[0] for same in repeats.values() if all(row.get("answer") == same[0].get("answer") for row in same)]


def with_split(row: Row) -> Row:
    """MMLU-Pro is published without splits. This is the rule by which the predictor's training data was split."""
    if "split" in row or not isinstance(row.get("question"), str):
        return row
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", row["question"]).lower()))
    percentile = int(hashlib.sha256(letters.encode()).hexdigest()[:8], 16) % 100
    return row | {"split": "train" if percentile < 70 else "dev" if percentile < 80 else "test"}


def with_prompt(row: Row) -> Row:
    """The live loop and `reckon eval` must send the very same text."""
    if "prompt" in row or not isinstance(row.get("question"), str):
        return row
    options = "\n".join(f"{chr(ord('A') + place)}. {option}" for place, option in enumerate(row.get("options") or []))
    return row | {"prompt": f"{row['question'].strip()}\n\n{options}".strip()}


def choose(data: Path, seed: int) -> list[Row]:
    """The mix from a folder, or every question of a file."""
    chance = random.Random(seed)
    rows = mix(data, chance) if data.is_dir() else [with_prompt(with_split(row)) for row in read_rows(data)]
    questions = without_contradictions(rows)
    chance.shuffle(questions)
    return questions
