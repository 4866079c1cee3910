"""The response cache and tool selection, through `reckon serve`. docs/benchmarks.md describes each part."""

import argparse
import contextlib
import json
import random
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from common import ROOT, print_table, processor, read_texts
from proxy import conversations, requests_answered, wrk
from servers import CHAT, FIXED_REPLIES, MODEL, Server, chat_body, fetch, nginx, reckon
from thinking_questions import Row, read_rows

PASSING: dict[str, Any] = {"mode": "passthrough", "guards": {"pii": "off", "injection": "off"}}
SEARCH = "search_more_tools"
SHIPPED_THRESHOLD = 0.75


def rows_of(options: argparse.Namespace, name: str) -> list[Row]:
    rows = [row for row in read_rows(options.data / f"{name}.jsonl.xz") if row["split"] == options.split]
    return random.Random(0).sample(rows, min(options.rows, len(rows)))


def audit_records(path: Path, count: int) -> list[Row]:
    while path.read_text().count("\n") < count:
        time.sleep(0.05)
    return [json.loads(line) for line in path.read_text().splitlines()]


def pairs(options: argparse.Namespace) -> None:
    """Each pair has a cache salt of its own, so that its first question is the only candidate for its second."""
    table = []
    settings = {"mode": "similar", "check": 0, "deadline": "60s", "threshold": SHIPPED_THRESHOLD}
    for source in ("qqp", "advising", "checklist", "paws", "svamp"):
        rows = rows_of(options, f"paraphrase/{source}")
        with (
            tempfile.NamedTemporaryFile() as log,
            nginx() as backend,
            reckon([backend.port], **PASSING, cache=settings, audit={"path": log.name}) as router,
        ):
            for number, row in enumerate(rows):
                for text in (row["a"], row["b"]):
                    fetch(router.port, CHAT, chat_body(text, cache_salt=str(number)))
            records = audit_records(Path(log.name), 2 * len(rows))[1::2]
        scores: dict[int, list[float]] = {0: [], 1: []}
        for row, record in zip(rows, records, strict=True):
            scores[row["label"]].append(record["cache"].get("score", 0))
        at_one_percent = sorted(scores[0])[-1 - len(scores[0]) // 100]
        shares = [[score >= SHIPPED_THRESHOLD for score in scores[label]] for label in (1, 0)]
        shares.append([score > at_one_percent for score in scores[1]])
        table.append([source, len(rows), *(f"{statistics.fmean(hits):.1%}" if hits else "" for hits in shares)])
    print_table(
        ["Pairs", "Rows", "Rewordings that hit", "Look-alikes that hit", "Rewordings, where 1% of those hit"], table
    )


class ScriptedModel(BaseHTTPRequestHandler):
    """It searches while it lacks one of the tools that `needs` names, in the words of the user's last message."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1
    calls: list[Row]

    def do_GET(self) -> None:
        self.answer(FIXED_REPLIES.get(self.path, {}))

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.calls.append(request)
        if set(request.get("needs", [])) <= names_in(request):
            return self.answer(FIXED_REPLIES[CHAT])
        arguments = json.dumps({"query": request["messages"][-1]["content"]})
        message = {"tool_calls": [{"id": "1", "function": {"name": SEARCH, "arguments": arguments}}]}
        return self.answer({"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]})

    def answer(self, reply: object) -> None:
        body = json.dumps(reply).encode()
        self.send_response_only(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def names_in(request: Row) -> set[str]:
    return {tool["function"]["name"] for tool in request.get("tools", [])}


@contextlib.contextmanager
def selecting(**settings: Any) -> Iterator[tuple[Server, list[Row]]]:
    """A router, and the calls that its replica gets."""
    ScriptedModel.calls = []
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as model:
        model.handle_error = lambda *_: None  # type: ignore[method-assign]  # The router is killed at the end.
        threading.Thread(target=model.serve_forever, daemon=True).start()
        with reckon([model.server_port], **PASSING, tools={"deadline": "100s", **settings}) as router:
            yield router, ScriptedModel.calls
        model.shutdown()


def catalogue(options: argparse.Namespace, source: str) -> list[Row]:
    """Each name's first definition."""
    by_name: dict[str, Row] = {}
    for row in read_rows(options.data / f"tools/{source}.catalogue.jsonl.xz"):
        by_name.setdefault(row["name"], {key: row[key] for key in ("name", "description", "parameters")})
    return [{"type": "function", "function": tool} for tool in by_name.values()]


def tools(options: argparse.Namespace) -> None:
    table = []
    for source in ("bfcl", "metatool"):
        offered, kept = json.dumps(catalogue(options, source)).encode(), []
        rows = [row for row in rows_of(options, f"tools/{source}") if row["tools"]]
        with selecting(select=20) as (router, calls):
            for row in rows:
                fetch(router.port, CHAT, chat_body(row["query"])[:-1] + b', "tools": ' + offered + b"}")
                kept.append(names_in(calls.pop()))
        trimmed = [set(row["tools"]) <= names for row, names in zip(rows, kept, strict=True) if SEARCH in names]
        table.append([source, len(trimmed), f"{statistics.fmean(trimmed):.1%}", len(rows) - len(trimmed)])
    print_table(["Queries", "Trimmed", "With all their tools among 20", "Sent whole"], table)


def uncached_bytes(calls: list[Row]) -> int:
    """For one replica whose cache never fills, and whose template puts the tools first."""
    root: dict[str, Any] = {}
    total = 0
    for call in calls:
        node = root
        for piece in map(json.dumps, call["tools"] + call["messages"]):
            total += 0 if piece in node else len(piece)
            node = node.setdefault(piece, {})
    return total


def turns(options: argparse.Namespace) -> None:
    """Every conversation, one after another. The data has no replies, so each turn's is a call of the right tools."""
    offered = catalogue(options, "bfcl-turns")
    by_group: dict[str, list[Row]] = {}
    for row in read_rows(options.data / "tools/bfcl-turns.jsonl.xz"):
        by_group.setdefault(row["group"], []).append(row)
    table = []
    whole: list[int] = []
    ways: dict[str, Row] = {"Every tool": {"select": 0}, "select: 20": {"select": 20}}
    for name, settings in (ways | {"and always: on": {"select": 20, "always": True}}).items():
        by_conversation, at_once, in_the_end = [], [], []
        with selecting(**settings) as (router, calls):
            for rows in by_group.values():
                messages: list[Row] = []
                first = len(calls)
                for row in rows:
                    messages.append({"role": "user", "content": row["query"]})
                    before = len(calls)
                    fetch(
                        router.port,
                        CHAT,
                        json.dumps(
                            {"model": MODEL, "messages": messages, "tools": offered, "needs": row["tools"]}
                        ).encode(),
                    )
                    if row["history"]:
                        at_once.append(set(row["tools"]) <= names_in(calls[before]))
                        in_the_end.append(set(row["tools"]) <= names_in(calls[-1]))
                    used = [{"id": tool, "function": {"name": tool, "arguments": "{}"}} for tool in row["tools"]]
                    messages += [{"role": "assistant", "tool_calls": used}, {"role": "assistant", "content": "Done."}]
                by_conversation.append(calls[first:])
        costs = [uncached_bytes(calls), sum(map(uncached_bytes, by_conversation))]
        whole = whole or costs
        ratios = [own / other for own, other in zip(costs, whole, strict=True)]
        table.append([name, len(calls), *(f"{statistics.fmean(one):.1%}" for one in (at_once, in_the_end)), *ratios])
    header = ["Turns", "Calls", "Later turns with their tools at once", "In the end"]
    print_table([*header, "Uncached, over every tool", "If conversations share no cache"], table)


def cpu(_: argparse.Namespace) -> None:
    """The routers run at the same time, so that the machine's noise is the same for all."""
    fresh = conversations(read_texts(None), 1024)
    # wrk makes each body new at the mark, so a repeat has it in a field that the cache leaves out.
    repeated = [body.replace(b"@@@", b"...")[:-1] + b', "stream_options": {"mark": "@@@"}}' for body in fresh]
    exact: dict[str, Any] = {"cache": {"mode": "exact"}}
    ways = {"Passed through, no cache": ({}, fresh), "A miss": (exact, fresh), "An exact hit": (exact, repeated)}
    with nginx() as backend, contextlib.ExitStack() as stack:
        routers = [
            (stack.enter_context(reckon([backend.port], **PASSING, **own)), bodies) for own, bodies in ways.values()
        ]
        rounds = []
        for _round in range(3):
            before = [router.cpu_seconds() for router, _bodies in routers]
            with contextlib.ExitStack() as loads:
                started = [loads.enter_context(wrk(router.port, bodies, 4)) for router, bodies in routers]
                counts = list(map(requests_answered, started))
            spent = [router.cpu_seconds() - then for (router, _bodies), then in zip(routers, before, strict=True)]
            rounds.append([1e6 * seconds / count for seconds, count in zip(spent, counts, strict=True)])
    rows = [
        [name, round(statistics.median(one[i] for one in rounds)), statistics.median(one[i] / one[0] for one in rounds)]
        for i, name in enumerate(ways)
    ]
    print_table(["A request of 1 KB", "CPU, µs", "Over the first row"], rows)
    subprocess.run([ROOT / "build/bench_inner", "neighbours"], check=True)


def main() -> None:
    parts = {part.__name__: part for part in (pairs, tools, turns, cpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with paraphrase/ and tools/; without it, only `cpu` runs")
    parser.add_argument("--only", nargs="+", choices=parts)
    parser.add_argument("--split", choices=["train", "dev", "test"], default="test")
    parser.add_argument("--rows", type=int, default=10_000, help="the most of each source")
    options = parser.parse_args()
    if not options.data and set(options.only or []) - {"cpu"}:
        parser.error("those parts need --data")
    print(processor())
    for name in options.only or (parts if options.data else ["cpu"]):
        parts[name](options)


if __name__ == "__main__":
    main()
