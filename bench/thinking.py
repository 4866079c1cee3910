"""Asks a model questions with thinking and without, and compares the policies that choose between the two.

  thinking.py DATA                                  a mix of short questions, on SmolLM3-3B on this CPU
  thinking.py mmlu_pro.jsonl --endpoint URL         every question of a file, on your own server
  thinking.py --report                              the figures so far, also during a run

Run the same command again to go on after an interruption.
"""

import argparse
import contextlib
import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path

from common import RECKON, ROOT
from thinking_questions import choose, read_rows
from thinking_recorder import REPLY_SECONDS, recording
from thinking_report import read_journal, report

MODEL = "HuggingFaceTB/SmolLM3-3B"
TOOLS = ROOT / ".tools/thinking"
WEIGHTS = TOOLS / "SmolLM3-3B-Q4_0.gguf"
SLOTS, SLOT_TOKENS = 4, 4096
# The local server closes thinking at the budget, so that a long thought still ends in an answer that can be graded.
LOCAL_BUDGET, LOCAL_MAX_TOKENS = 2048, 3072
# Without such a phrase before the closing tag, the model goes on thinking in its answer.
BUDGET_MESSAGE = "\n\nI have no time left, so I will stop thinking and give my final answer now.\n"
LOADING_SECONDS = 1800


@contextlib.contextmanager
def running(command: Sequence[object], output: Path) -> Iterator[subprocess.Popen[bytes]]:
    """The process ends with this one, even if this one is killed. Its standard error is left to the terminal."""
    with output.open("ab") as file:
        process = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *map(str, command)], stdout=file)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def is_ready(url: str) -> bool:
    with contextlib.suppress(OSError), urllib.request.urlopen(url + "/health", timeout=5):
        return True
    return False


@contextlib.contextmanager
def local_model(options: argparse.Namespace) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Yields the URL and the process of a llama.cpp server."""
    if not WEIGHTS.exists() and subprocess.run([ROOT / "scripts/setup.sh", "thinking"]).returncode != 0:
        sys.exit("error: cannot set up the local model; mend the cause above, or pass --endpoint")
    try:
        with socket.create_server(("127.0.0.1", options.port)) as probe:
            port = probe.getsockname()[1]
    except OSError as error:
        sys.exit(f"error: cannot listen on port {options.port}: {error}; choose another with --port")
    command: list[object] = [TOOLS / "llama-server", "--model", WEIGHTS, "--alias", MODEL, "--jinja"]
    command += ["--host", "127.0.0.1", "--port", port, "--threads", options.threads, "--cache-ram", 1024]
    command += ["--parallel", SLOTS, "--ctx-size", SLOTS * SLOT_TOKENS, "--reasoning-budget", LOCAL_BUDGET]
    command += ["--reasoning-budget-message", BUDGET_MESSAGE]
    command += ["--temp", 0.6, "--top-p", 0.95, "--min-p", 0]  # As in the model's generation_config.json.
    url, log = f"http://127.0.0.1:{port}", options.out / "server.log"
    with running(["sh", "-c", 'exec "$@" 2>&1', "sh", *command], log) as server:
        deadline = time.monotonic() + LOADING_SECONDS
        while not is_ready(url):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"error: llama-server did not start; {log} says why")
            time.sleep(0.5)
        yield url, server


def keep_the_same(path: Path, text: str) -> None:
    """A run must go on as it began, or its figures would mix two methods."""
    if path.exists() and path.read_text() != text and read_journal(path.with_name("outcomes.jsonl")):
        sys.exit(f"error: this run began with other {path.stem}, which are in {path}; use those, or another --out")
    path.with_suffix(".part").write_text(text)
    path.with_suffix(".part").replace(path)


def ask(options: argparse.Namespace) -> int:
    """`reckon eval` asks, grades and keeps the journal. Returns its exit status."""
    out, is_local = options.out, options.endpoint is None
    budget = LOCAL_BUDGET if is_local else options.budget
    max_tokens = options.max_tokens or (LOCAL_MAX_TOKENS if is_local else 8192)
    questions = choose(options.data, options.seed)
    keep_the_same(out / "questions.jsonl", "".join(json.dumps(question) + "\n" for question in questions))
    keep_the_same(out / "settings.json", json.dumps({"max_tokens": max_tokens, "budget": budget}) + "\n")
    (out / "reckon.yaml").write_text(f"timeouts: {{reply: {REPLY_SECONDS}s}}\n")
    command = [RECKON, "eval", out / "questions.jsonl", "--only", "reasoning", "--config", out / "reckon.yaml"]
    command += ["--outcomes", out / "outcomes.jsonl", "--max-tokens", max_tokens]
    # Batching would lengthen each reply, and so change the latencies.
    command += ["--concurrency", options.concurrency or (1 if is_local else 8)]
    for flag, value in {"--model": options.model, "--family": options.family}.items():
        command += [flag, value] if value else []
    with contextlib.ExitStack() as stack:
        endpoint = stack.enter_context(local_model(options))[0] if is_local else options.endpoint
        relay = stack.enter_context(recording(endpoint, out / "replies.jsonl", options.logprobs))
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
    add("--concurrency", type=int, help="questions at a time (default: 1; 8 with --endpoint)")
    add("--logprobs", action="store_true", help="also keep the log-probabilities of replies without thinking")
    add("--endpoint", help="your server's URL, in place of the local model; RECKON_BACKEND_KEY is its key")
    add("--model", help="the model to ask (default: the endpoint's first)")
    add("--family", help="its family, if its name does not show it")
    add("--budget", type=int, help="the thinking budget that your server enforces, if any, for the report")
    add("--port", type=int, default=0, help="the local model's port (default: any free one)")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="its threads (default: every core)")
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
        with local_model(options) as (url, server):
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
    report(rows, len(read_rows(out / "questions.jsonl")), **json.loads((out / "settings.json").read_text()))
    return status


if __name__ == "__main__":
    sys.exit(main())
