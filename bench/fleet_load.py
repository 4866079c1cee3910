"""Simulated replicas in real time, and the clients that bench/fleet.py sends to the routers in front of them."""

import asyncio
import contextlib
import json
import lzma
import random
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import RECKON
from servers import CHAT

MODEL = "Qwen/Qwen3-32B-simulated"
WORDS = ["path", "open", "read", "list", "test", "call", "file", "loop", "item", "name", "type", "data"]


@contextlib.contextmanager
def fleet(replicas: int, hardware: str = "qwen3-14b", ranks: int = 1) -> Iterator[list[int]]:
    command = [RECKON, "simulate", "--serve", "--replicas", str(replicas), "--hardware", hardware]
    command += ["--ranks", str(ranks)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield [int(process.stdout.readline().rpartition(":")[2]) for _ in range(replicas)]
        finally:
            process.kill()


def text(seed: object, tokens: int) -> str:
    return " ".join(random.Random(str(seed)).choices(WORDS, k=tokens * 4 // 5))


@dataclass
class Result:
    ttft: float
    prompt: int = 0  # 0 if it was refused.
    cached: int = 0


async def ask(port: int, texts: list[str], output: int, key: str = "a", model: str = MODEL, system: str = "") -> Result:
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": ["user", "assistant"][i % 2], "content": part} for i, part in enumerate(texts)]
    fields = {"max_tokens": output, "ignore_eos": True, "stream": True, "stream_options": {"include_usage": True}}
    body = json.dumps({"model": model, "messages": messages, **fields}).encode()
    head = f"POST {CHAT} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {key}\r\ncontent-type: application/json\r\n"
    reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=2**24)
    with contextlib.closing(writer):
        start = time.perf_counter()
        writer.write(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        if b" 200 " not in await reader.readline():
            return Result(0)
        await reader.readuntil(b"data: ")
        ttft = time.perf_counter() - start
        last = (await reader.readuntil(b"data: [DONE]")).rpartition(b'"usage":')[2].decode()
    usage = json.JSONDecoder().raw_decode(last)[0]
    return Result(ttft, usage["prompt_tokens"], (usage.get("prompt_tokens_details") or {}).get("cached_tokens", 0))


def read_sessions(trace: Path) -> list[list[dict[str, Any]]]:
    """At a quarter of their size, and with a tenth of their pauses, so that a run takes a minute."""
    with (lzma.open if trace.suffix == ".xz" else open)(trace, "rb") as lines:
        sessions = [[r for r in json.loads(line)["requests"] if 0 < r.get("in", 0) <= 131_072] for line in lines]
    return [session for session in sessions if len(session) > 1]


async def play(ports: list[int], sessions: list[list[dict[str, Any]]], users: int, seconds: float) -> list[Result]:
    results: list[Result] = []
    start = time.monotonic()

    async def user(number: int) -> None:
        generator = random.Random(number)
        await asyncio.sleep(seconds / 4 * number / users)
        while True:
            scope = generator.random()
            parts: dict[int, str] = {}
            for request in generator.choice(sessions)[:25]:
                ids = [first + i for first, count in request["hash_runs"] for i in range(count)][31::32]
                parts |= {i: text((scope, i), 512) for i in ids if i not in parts}
                texts = [*(parts[i] for i in ids[6:]), "Go on."]
                sent = time.monotonic()
                result = await ask(
                    generator.choice(ports),
                    texts + ["Go on."] * (1 - len(texts) % 2),
                    1 + min(request["out"] // 4, 200),
                    system=text(number % 4, 3072),
                )
                results.extend([result] if sent > start + seconds / 4 else [])
                await asyncio.sleep(min(request.get("think_time") or 0, 100) / 10)

    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*map(user, range(users))), seconds)
    return results


def p95(results: list[Result]) -> float:
    return statistics.quantiles([result.ttft for result in results if result.prompt], n=20)[-1]


def describe(results: list[Result]) -> list[object]:
    served = [result for result in results if result.prompt]
    hits = 100 * sum(result.cached for result in served) / sum(result.prompt for result in served)
    return [
        len(served),
        len(results) - len(served),
        hits,
        1000 * statistics.mean(r.ttft for r in served),
        1000 * p95(served),
    ]


async def arrive(port: int, key: str, rate: float, seconds: float) -> list[Result]:
    generator, tasks, end = random.Random(key), [], time.monotonic() + seconds
    due, filler = time.monotonic(), text(key, 2000)
    while (due := due + generator.expovariate(rate)) < end:
        await asyncio.sleep(due - time.monotonic())
        tasks.append(asyncio.create_task(ask(port, [f"{time.time()} {filler}"], 20, key)))
    done, waiting = await asyncio.wait(tasks, timeout=3)
    for task in waiting:
        task.cancel()
    return [task.result() for task in done] + [Result(0)] * len(waiting)


async def stream(port: int, prompt: str, tokens: int, has_begun: asyncio.Event) -> tuple[str, int, int]:
    """Its thinking and text together, how many ids it had, and its count of output tokens, or 0 if it broke off."""
    fields = {"max_tokens": tokens, "ignore_eos": True, "stream": True, "stream_options": {"include_usage": True}}
    body = json.dumps({"model": MODEL, "messages": [{"role": "user", "content": prompt}], **fields}).encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=2**24)
    with contextlib.closing(writer):
        writer.write(f"POST {CHAT} HTTP/1.0\r\ncontent-length: {len(body)}\r\n\r\n".encode() + body)
        await reader.readuntil(b"\r\n\r\n")
        has_begun.set()
        chunks = [json.loads(line[6:]) for line in (await reader.read()).splitlines() if line.startswith(b"data: {")]
    deltas = [choice["delta"] for chunk in chunks for choice in chunk.get("choices", [])]
    words = "".join(delta.get("reasoning", "") + delta.get("content", "") for delta in deltas)
    return words, len({chunk.get("id") for chunk in chunks}), chunks[-1].get("usage", {}).get("completion_tokens", 0)
