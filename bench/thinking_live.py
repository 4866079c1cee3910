"""Puts the benchmark's questions through `reckon serve` under max_loss, and keeps what each client was given."""

import json
import os
import threading
import time
import urllib.request
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import RECKON
from thinking_questions import ANSWER_REQUEST, Row
from thinking_recorder import REPLY_SECONDS, read_lines
from thinking_server import free_port, serving

LAST_COMPARISONS_SECONDS = 1500


def fetch(url: str, body: object = None) -> tuple[Any, Any]:
    """The reply's headers and its JSON."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json"})
    with urllib.request.urlopen(request, timeout=REPLY_SECONDS) as reply:
        return reply.headers, json.load(reply)


def configuration(relay: str, ports: tuple[int, int], max_loss: float, model: dict[str, str], out: Path) -> str:
    """A CPU is far slower than the default targets, and a replica that misses them gets no comparisons."""
    return json.dumps(
        {
            "listen": f"127.0.0.1:{ports[0]}",
            "admin": {"listen": f"127.0.0.1:{ports[1]}"},
            "models": [model | {"replicas": [relay]}],
            "reasoning": {"max_loss": max_loss, "drafts": "auto"},
            "scheduling": {"token_target": "20s", "ttft_target": "1h"},
            "timeouts": {"reply": f"{REPLY_SECONDS}s"},
            "state": str(out.resolve() / "state.json"),
            "audit": {"path": str(out.resolve() / "audit.jsonl")},
        }
    )


def run_live(
    questions: Sequence[Row], relay: str, model: dict[str, str], settings: Row, concurrency: int, out: Path
) -> None:
    """Adds a line to live.jsonl for each question that has none, and ends by writing the loop's own report."""
    journal, lock, ports = out / "live.jsonl", threading.Lock(), (free_port(), free_port())
    asked = {row["prompt"] for row in read_lines(journal, mend=True)}
    waiting = [question["prompt"] for question in questions if question["prompt"] not in asked]
    if not waiting and (out / "quality.json").exists():
        return
    traffic, admin = (f"http://127.0.0.1:{port}" for port in ports)

    def ask(prompt: str) -> None:
        messages, began = [{"role": "user", "content": prompt + ANSWER_REQUEST}], time.monotonic()
        body = {"model": "auto", "messages": messages, "max_tokens": settings["max_tokens"]}
        headers, _ = fetch(traffic + "/v1/chat/completions", body)
        row = {"prompt": prompt, "thinks": headers["x-reckon-reasoning"] != "off", "why": headers["x-reckon-why"]}
        with lock, journal.open("a") as file:
            file.write(json.dumps(row | {"seconds": time.monotonic() - began}) + "\n")

    (out / "live.yaml").write_text(configuration(relay, ports, settings["max_loss"], model, out))
    with serving([RECKON, "serve", "--config", out / "live.yaml"], traffic + "/v1/models", out / "reckon.log"):
        recorded = len(read_lines(out / "audit.jsonl"))
        with ThreadPoolExecutor(concurrency) as pool:
            list(pool.map(ask, waiting))
        # A request's audit record is written when its comparison has ended.
        deadline = time.monotonic() + LAST_COMPARISONS_SECONDS
        while len(read_lines(out / "audit.jsonl")) < recorded + len(waiting) and time.monotonic() < deadline:
            time.sleep(0.2)
        (out / "quality.part").write_text(json.dumps(fetch(admin + "/api/v1/quality")[1]["models"][0]))
        os.replace(out / "quality.part", out / "quality.json")
