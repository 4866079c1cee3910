"""Reports what each policy would have made of the graded answers in a journal of `reckon eval`."""

import json
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, quantiles

from common import print_table, run_reckon
from thinking_questions import Row

RESAMPLES = 1000
MEASURES = ("correct", "tokens", "seconds")
# Each column's name, and the digits that it shows after the point.
COLUMNS = {"Accuracy, %": 1, "Points lost": 1, "Output tokens": 0, "Tokens saved, %": 0, "Seconds": 1}


def read_journal(path: Path) -> list[Row]:
    """The last line is left out if it is unfinished, as it may be during a run."""
    rows = [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []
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


def report(rows: Sequence[Row], total: int, max_tokens: int, budget: int | None) -> None:
    def reaching(limit: int, mode: str) -> int:
        return sum(row["modes"][mode]["tokens"] >= limit for row in rows)

    print(f"{rows[0]['model']} answered {len(rows)} of {total} questions both ways.")
    print("Figures are means with 95% intervals. Losses and savings are against always thinking.")
    print(
        f"Cut off at {max_tokens} tokens: {reaching(max_tokens, 'off')} replies without thinking, "
        f"and {reaching(max_tokens, 'on')} with it."
    )
    if budget:
        print(f"Replies with thinking that were as long as its budget of {budget} tokens: {reaching(budget, 'on')}.")
    thinks = policies(rows)
    print_policies(rows, thinks)
    unseen = [row for row in rows if row["split"] == "test"]
    if 0 < len(unseen) < len(rows):
        print(f"\nThe predictor may have been trained on some of those. The {len(unseen)} in the test split give:")
        print_policies(unseen, policies(unseen))
    print_groups(rows, thinks)


def report_live(rows, out):
    pass
