"""Live runs against simulated replicas in real time. docs/benchmarks.md describes each part."""

import argparse
import asyncio
import contextlib
import json
import lzma
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvloop
from common import RECKON, print_table, processor
from servers import CHAT, PROXIES, reckon

MODEL = "Qwen/Qwen3-32B-simulated"
WORDS = ["path", "open", "read", "list", "test", "call", "file", "loop", "item", "name", "type", "data"]
QUIET: dict[str, Any] = {"guards": {"pii": "off", "injection": "off"}, "model": MODEL}
TENANTS: dict[str, Any] = {
    "secret": "only for this benchmark",
    "tenants": [{"name": name, "api_keys": name} for name in "ab"],
}


@contextlib.contextmanager
def fleet(replicas: int, hardware: str = "qwen3-14b") -> Iterator[list[int]]:
    command = [RECKON, "simulate", "--serve", "--replicas", str(replicas), "--hardware", hardware]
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


def sessions(arguments: argparse.Namespace) -> None:
    """Each router has a fleet of its own, and all run at once."""
    recorded = read_sessions(arguments.trace)
    with contextlib.ExitStack() as stack:

        def replicas() -> list[int]:
            return stack.enter_context(fleet(4))

        shared = replicas()
        routers = {"Reckon": [stack.enter_context(reckon(replicas(), "passthrough", **QUIET)).port]}
        routers["Reckon, three routers"] = [
            stack.enter_context(reckon(shared, "passthrough", **QUIET, scheduling={"routers": 3})).port
            for _ in range(3)
        ]
        routers |= {name: [stack.enter_context(PROXIES[name](replicas())).port] for name in ("smg", "vllm-router")}

        async def all_at_once() -> list[list[Result]]:
            return await asyncio.gather(
                *(play(ports, recorded, arguments.users, arguments.seconds) for ports in routers.values())
            )

        rows = [[name, *describe(results)] for name, results in zip(routers, uvloop.run(all_at_once()), strict=True)]
    print_table(["Agent sessions", "Served", "Refused", "Hit rate, %", "Mean TTFT, ms", "p95"], rows)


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


def fairness(arguments: argparse.Namespace) -> None:
    capacity = 4 / (2000 * 52e-6)

    async def with_flood(port: int) -> list[list[Result]]:
        alone = await arrive(port, "a", 2, arguments.seconds / 3)
        return [
            alone,
            *await asyncio.gather(
                *(arrive(port, key, rate, arguments.seconds / 3) for key, rate in (("a", 2), ("b", 10 * capacity)))
            ),
        ]

    with fleet(4, "qwen3-32b") as ports, reckon(ports, "passthrough", **QUIET, **TENANTS) as router:
        runs = uvloop.run(with_flood(router.port))
    names = ["Quiet tenant, alone", "Quiet tenant, in the flood", "The flood"]
    print_table(
        ["Fairness", "Served", "Refused or unserved", "Hit rate, %", "Mean TTFT, ms", "p95"],
        [[n, *describe(r)] for n, r in zip(names, runs, strict=True)],
    )


def isolation(arguments: argparse.Namespace) -> None:
    """How well does b's time to the first token tell whether a has sent the prompt? 0.5 is chance."""

    async def area_under_curve(port: int) -> float:
        times: list[list[float]] = [[], []]
        for trial in random.Random(0).sample(range(2 * arguments.trials), 2 * arguments.trials):
            guess = text((time.time(), trial), arguments.tokens)
            await ask(
                port, [guess if trial % 2 else text((time.time(), -trial), arguments.tokens)], 1, "a", arguments.model
            )
            times[trial % 2].append((await ask(port, [guess], 1, "b", arguments.model)).ttft)
        return statistics.mean(primed < fresh for fresh in times[0] for primed in times[1])

    rows = []
    with contextlib.nullcontext([arguments.port]) if arguments.port else fleet(1, "qwen2.5-7b") as ports:
        for name, settings in (("Two tenants", TENANTS), ("No tenants, so no salts", {})):
            with reckon(ports, **{"model": arguments.model, **settings}) as router:
                rows.append([name, uvloop.run(area_under_curve(router.port))])
    print_table([f"Timing attack, {arguments.trials} + {arguments.trials} trials", "AUC"], rows)


def main() -> None:
    parts: dict[str, Callable[[argparse.Namespace], None]] = {
        part.__name__: part for part in (sessions, fairness, isolation)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--trace", type=Path, help="agent sessions in WEKA's format, for the part `sessions`")
    parser.add_argument("--users", type=int, default=40)
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--tokens", type=int, default=1000, help="of each prompt in the timing attack")
    parser.add_argument("--port", type=int, help="of a real server on this machine, for the timing attack")
    parser.add_argument("--model", default=MODEL)
    arguments = parser.parse_args()
    if "sessions" in arguments.only and not arguments.trace:
        parser.error("the part `sessions` needs --trace; or choose others with --only")
    print(processor())
    for name in arguments.only:
        parts[name](arguments)


if __name__ == "__main__":
    main()
