"""Asks a model questions with thinking and without, and compares the policies that choose between the two.

  thinking.py DATA                                  a mix of short questions, on SmolLM3-3B on this CPU
  thinking.py mmlu_pro.jsonl --endpoint URL         every question of a file, on your own server
  thinking.py DATA --max-loss 10                    first through the reasoning loop, live
  thinking.py --report                              the figures so far, also during a run

Run the same command again to go on after an interruption.
"""

import argparse
import contextlib
import fcntl
import json
import os
import signal
import sys
from pathlib import Path

from common import RECKON, ROOT
from thinking_live import run_live
from thinking_questions import choose, read_rows
from thinking_recorder import REPLY_SECONDS, read_lines, recording
from thinking_report import read_journal, report, report_live
from thinking_server import MODEL, local_model, running

# The local server closes thinking at the budget, so that a long thought still ends in an answer that can be graded.
# vLLM counts it from a <think> in the template's system prompt, so the question takes part of it.
LOCAL_BUDGET, LOCAL_MAX_TOKENS = 512, 1024


def keep_the_same(path: Path, text: str) -> None:
    """A run must go on as it began, or its figures would mix two methods."""
    if path.exists() and path.read_text() != text and read_lines(path.with_name("replies.jsonl")):
        sys.exit(f"error: this run began with other {path.stem}, which are in {path}; use those, or another --out")
    path.with_suffix(".part").write_text(text)
    path.with_suffix(".part").replace(path)


def ask(options: argparse.Namespace) -> int:
    """`reckon eval` asks, grades and keeps the journal. Returns its exit status."""
    out, is_local = options.out, options.endpoint is None
    budget = options.budget or (LOCAL_BUDGET if is_local else None)
    max_tokens = options.max_tokens or (LOCAL_MAX_TOKENS if is_local else 8192)
    settings = {"max_tokens": max_tokens, "budget": budget, "max_loss": options.max_loss}
    questions = choose(options.data, options.seed)
    keep_the_same(out / "questions.jsonl", "".join(json.dumps(question) + "\n" for question in questions))
    keep_the_same(out / "settings.json", json.dumps(settings) + "\n")
    (out / "reckon.yaml").write_text(f"timeouts: {{reply: {REPLY_SECONDS}s}}\n")
    command = [RECKON, "eval", out / "questions.jsonl", "--only", "reasoning", "--config", out / "reckon.yaml"]
    command += ["--outcomes", out / "outcomes.jsonl", "--max-tokens", max_tokens]
    command += ["--concurrency", options.concurrency]
    for flag, value in {"--model": options.model, "--family": options.family}.items():
        command += [flag, value] if value else []
    with contextlib.ExitStack() as stack:
        endpoint = options.endpoint or stack.enter_context(local_model(options.threads, out / "server.log"))[0]
        if options.max_loss:
            model = {key: value for key, value in [("name", options.model), ("family", options.family)] if value}
            with recording(endpoint, out / "replies.jsonl", budget, is_live=True) as relay:
                run_live(questions, relay, model, settings, options.concurrency, out)
        relay = stack.enter_context(recording(endpoint, out / "replies.jsonl", budget, is_live=False))
        return stack.enter_context(running([*command, "--endpoint", relay], Path(os.devnull))).wait()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("data", nargs="?", type=Path, help="a data folder to draw the mix from, or a JSONL file of questions")
    add("--out", type=Path, default=ROOT / "runs/thinking", help="the run's folder (default: runs/thinking)")
    add("--report", action="store_true", help="print the figures so far, and ask nothing")
    add("--serve", action="store_true", help="only run the local model, until interrupted")
    add("--seed", type=int, default=0, help="chooses the questions and their order")
    add("--max-tokens", type=int, help=f"the limit on each reply (default: {LOCAL_MAX_TOKENS}; 8192 with --endpoint)")
    add("--concurrency", type=int, default=56, help="questions at a time (default: 56)")
    add("--max-loss", type=float, help="first put the questions through `reckon serve` with this bound")
    add("--endpoint", help="your server's URL, in place of the local model; RECKON_BACKEND_KEY is its key")
    add("--model", help="the model to ask (default: the endpoint's first)")
    add("--family", help="its family, if its name does not show it")
    add("--budget", type=int, help=f"vLLM's thinking_token_budget (default: {LOCAL_BUDGET}; none with --endpoint)")
    add("--threads", type=int, default=0, help="the local model's threads (default: every core)")
    options = parser.parse_args()
    if [options.data is not None, options.report, options.serve].count(True) != 1:
        parser.error("give one of: a data folder or a file of questions, --report, or --serve")
    return options


def main() -> int:
    options = parse_options()
    out, status = options.out, 0
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if not options.report:
        out.mkdir(parents=True, exist_ok=True)
    if options.serve:
        with local_model(options.threads, out / "server.log") as (url, server):
            print(f"{MODEL} is at {url}", flush=True)
            return server.wait()
    if not options.report:
        with (out / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                sys.exit(f"error: another run is using {out}; see its figures with --report, or use another --out")
            status = ask(options)
    rows = read_journal(out / "outcomes.jsonl")
    if not rows:
        sys.exit(f"error: no question in {out} is answered yet; start a run, or name its folder with --out")
    settings = json.loads((out / "settings.json").read_text())
    report(rows, len(read_rows(out / "questions.jsonl")), settings["max_tokens"])
    if (out / "quality.json").exists():
        report_live(rows, out)
    return status


if __name__ == "__main__":
    sys.exit(main())
