"""Reports what each policy would have made of the graded answers in a journal of `reckon eval`."""

import itertools
import json
import math
import random
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, quantiles

from common import print_table, run_reckon
from thinking_questions import ANSWER_REQUEST, LETTER_REQUEST, Row
from thinking_recorder import first_replies, read_lines
from thinking_server import BUDGET_PHRASE

RESAMPLES = 1000
MEASURES = ("correct", "tokens", "seconds")
# Each column's name, and the digits that it shows after the point.
COLUMNS = {"Accuracy, %": 1, "Points lost": 1, "Output tokens": 0, "Tokens saved, %": 0, "Seconds": 1}


def read_journal(path: Path) -> list[Row]:
    """Times come from the relay, since `reckon eval` gets some replies from its record."""
    rows, replies = read_lines(path), first_replies(path.with_name("replies.jsonl"))
    for row, (name, thinks) in itertools.product(rows, [("off", False), ("on", True)]):
        if recorded := replies.get((row["prompt"] + ANSWER_REQUEST, thinks)):
            row["modes"][name]["seconds"] = recorded["seconds"]
            row["modes"][name]["was_closed"] = BUDGET_PHRASE in json.dumps(recorded["reply"])
    if any(mode["tokens"] is None for row in rows for mode in row["modes"].values()):
        raise SystemExit(f"error: {path} lacks token counts; use a server that sends `usage` in its replies")
    return rows


def decisions(prompts: Sequence[str], mode: str) -> list[float]:
    """1 where Reckon would let the model think. The predictor leaves a language that it does not cover to think."""
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        print(f"reasoning: {{mode: {mode}}}", file=config, flush=True)
        lines, _ = run_reckon(["classify", "--no-guards", "--config", config.name], prompts)
    choices = [line["reasoning"] for line in lines]
    return [float(one["mode"] == "on" or (mode == "auto" and not one.get("covered", True))) for one in choices]


def policies(rows: Sequence[Row]) -> dict[str, list[float]]:
    """The probability that each policy thinks, for each question."""
    prompts = [row["prompt"] for row in rows]
    predictor = decisions(prompts, "auto")
    return {
        "never": [0] * len(rows),
        "always": [1] * len(rows),
        "the paper's table": decisions(prompts, "category"),
        "the predictor": predictor,
        "at random, as often": [fmean(predictor)] * len(rows),
    }


def outcomes(rows: Sequence[Row], thinks: Sequence[float]) -> list[list[float]]:
    """For each measure, its value on each question."""
    modes = [(row["modes"]["off"], row["modes"]["on"], p) for row, p in zip(rows, thinks, strict=True)]
    return [[(1 - p) * off[name] + p * on[name] for off, on, p in modes] for name in MEASURES]


def figures(own: list[list[float]], always: list[list[float]], sample: Sequence[int]) -> list[float]:
    """In the order of COLUMNS."""
    right, tokens, seconds, always_right, always_tokens = (
        sum(map(values.__getitem__, sample)) / len(sample) for values in [*own, *always[:2]]
    )
    return [100 * right, 100 * (always_right - right), tokens, 100 * (1 - tokens / always_tokens), seconds]


def with_intervals(rows: Sequence[Row], thinks: Sequence[float]) -> list[str]:
    """A paired bootstrap: each resample draws questions, and scores the policy and always thinking on the same ones."""
    own, always, chance = outcomes(rows, thinks), outcomes(rows, [1] * len(rows)), random.Random(0)
    everything = range(len(rows))
    resampled = [figures(own, always, chance.choices(everything, k=len(rows))) for _ in range(RESAMPLES)]
    cells = []
    for column, (value, digits) in enumerate(zip(figures(own, always, everything), COLUMNS.values(), strict=True)):
        low, *_, high = quantiles([one[column] for one in resampled], n=40)
        cells.append(f"{value:z.{digits}f} ({low:z.{digits}f} to {high:z.{digits}f})")
    return cells


def print_policies(rows: Sequence[Row], thinks: dict[str, list[float]]) -> None:
    table = [[name, f"{100 * fmean(own):.0f}", *with_intervals(rows, own)] for name, own in thinks.items()]
    print_table(["Policy", "Thinks, %", *COLUMNS], table)


def print_groups(rows: Sequence[Row], thinks: dict[str, list[float]]) -> None:
    table = []
    for group in sorted({row.get("category", "") for row in rows}):
        places = [place for place, row in enumerate(rows) if row.get("category", "") == group]
        off, on = ([rows[place]["modes"][mode] for place in places] for mode in ("off", "on"))
        table.append(
            [group, len(places)]
            + [sum(one["correct"] for one in mode) for mode in (off, on)]
            + [round(fmean(one["tokens"] for one in mode)) for mode in (off, on)]
            + [round(sum(thinks[name][place] for place in places)) for name in ("the paper's table", "the predictor")]
        )
    counts = ["Questions", "Right, off", "Right, on", "Tokens, off", "Tokens, on", "Table thinks", "Predictor thinks"]
    print_table(["Group", *counts], table)


def report(rows: Sequence[Row], total: int, max_tokens: int) -> None:
    def reaching(limit: int, mode: str) -> int:
        return sum(row["modes"][mode]["tokens"] >= limit for row in rows)

    print(f"{rows[0]['model']} answered {len(rows)} of {total} questions both ways.")
    print("Figures are means with 95% intervals. Losses and savings are against always thinking.")
    print(
        f"Cut off at {max_tokens} tokens: {reaching(max_tokens, 'off')} replies without thinking, "
        f"and {reaching(max_tokens, 'on')} with it."
    )
    if closed := sum(row["modes"]["on"].get("was_closed", False) for row in rows):
        print(f"Replies with thinking that the server closed at the budget: {closed}.")
    thinks = policies(rows)
    print_policies(rows, thinks)
    unseen = [row for row in rows if row["split"] == "test"]
    if 0 < len(unseen) < len(rows):
        print(f"\nThe predictor may have been trained on some of those. The {len(unseen)} in the test split give:")
        print_policies(unseen, policies(unseen))
    print_groups(rows, thinks)


def doubt_of(reply: Row) -> float | None:
    """The log of the probability that a reply gave to other tokens, at the first token of its stated answer."""
    tokens = (reply["choices"][0].get("logprobs") or {}).get("content") or []
    start = "".join(token["token"] for token in tokens).rfind("Answer:")
    ends = itertools.accumulate(len(token["token"]) for token in tokens)
    for token, end in zip(tokens, ends, strict=True):
        if 0 <= start < end - len("Answer:") and any(map(str.isalnum, token["token"])):
            others = [one for one in token["top_logprobs"] if one["token"].strip() != token["token"].strip()]
            return math.log(sum(math.exp(one["logprob"]) for one in others) + 1e-12)
    return None


def print_signal(rows: Sequence[Row], replies: dict[tuple[str, bool], Row]) -> None:
    """How well a draft's doubt picks out the wrong drafts, as the area under the ROC curve. 0.5 is chance."""
    for kind, is_choice in [("multiple-choice", True), ("other", False)]:
        doubts: dict[bool, list[float]] = {True: [], False: []}
        for row in rows:
            doubt = doubt_of(replies[row["prompt"] + ANSWER_REQUEST, False]["reply"])
            if doubt is not None and row["prompt"].endswith(LETTER_REQUEST) == is_choice:
                doubts[bool(row["modes"]["off"]["correct"])].append(doubt)
        if pairs := [(wrong > right) + (wrong == right) / 2 for wrong in doubts[False] for right in doubts[True]]:
            count = len(doubts[True]) + len(doubts[False])
            print(
                f"On {count} {kind} questions, a draft's doubt finds wrong drafts with an area of {fmean(pairs):.2f}."
            )


def report_live(rows: Sequence[Row], out: Path) -> None:
    """The loop's clients got the very replies that were graded, so its true loss is known."""
    served = {row["prompt"]: row for row in read_lines(out / "live.jsonl")}
    quality = json.loads((out / "quality.json").read_text())
    rows = [row for row in rows if row["prompt"] in served]
    thinks = [float(served[row["prompt"]]["thinks"]) for row in rows]
    print("\nThe live loop, counting only the replies that clients got:")
    print_policies(rows, {"the loop": thinks})
    calls = [row["reply"] for row in read_lines(out / "replies.jsonl") if row["is_live"]]
    spent = sum(reply["usage"]["completion_tokens"] for reply in calls) / len(served)
    saved = 1 - spent / fmean(row["modes"]["on"]["tokens"] for row in rows)
    print(f"\nWith all of its {len(calls)} calls, it saved {100 * saved:z.0f}% of the output tokens.")
    print("It reported:", {key: quality[key] for key in ("state", "comparisons", "drafts", "loss", "saved")})
    print("Its reasons:", dict(Counter(row["why"] for row in served.values())))
    print_signal(rows, first_replies(out / "replies.jsonl"))
