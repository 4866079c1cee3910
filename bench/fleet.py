"""Live runs against simulated replicas in real time. docs/benchmarks.md describes each part."""

import argparse
import asyncio
import contextlib
import json
import random
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import uvloop
from common import print_table, processor
from fleet_load import MODEL, Result, arrive, ask, describe, fleet, play, read_sessions, stream, text
from servers import PROXIES, fetch, reckon

QUIET: dict[str, Any] = {"guards": {"pii": "off", "injection": "off"}, "model": MODEL}
COLUMNS = ["Served", "Refused or unserved", "Hit rate, %", "Mean TTFT, ms", "p95"]
TENANTS: dict[str, Any] = {
    "secret": "only for this benchmark",
    "tenants": [{"name": name, "api_keys": name} for name in "ab"],
}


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
    print_table(["Agent sessions", *COLUMNS], rows)


def ranks(arguments: argparse.Namespace) -> None:
    """The same sessions on 8 replicas, on one address with 8 ranks, and on such an address with no router."""
    recorded = read_sessions(arguments.trace)
    with contextlib.ExitStack() as stack:
        fleets = [stack.enter_context(fleet(8 // count, ranks=count)) for count in (1, 8, 8)]
        ports = [stack.enter_context(reckon(ports, "passthrough", **QUIET)).port for ports in fleets[:2]] + fleets[2]

        async def all_at_once() -> list[list[Result]]:
            return await asyncio.gather(*(play([port], recorded, arguments.users, arguments.seconds) for port in ports))

        names = ["Reckon, 8 replicas", "Reckon, 8 ranks", "8 ranks, left to the server"]
        rows = [[name, *describe(results)] for name, results in zip(names, uvloop.run(all_at_once()), strict=True)]
    print_table(["Ranks", *COLUMNS], rows)


def kill(arguments: argparse.Namespace) -> None:
    """All streams begin on one replica, which is then killed. A whole one equals a stream that never broke."""
    count, tokens = 1000, 150

    async def broken_streams(port: int, victim: contextlib.ExitStack, admit_others: Callable[[], object]) -> int:
        expected = await stream(port, "Hello!", tokens, asyncio.Event())
        begun = [asyncio.Event() for _ in range(count)]
        streams = [asyncio.create_task(stream(port, f"Reader {n}", tokens, event)) for n, event in enumerate(begun)]
        await asyncio.gather(*(event.wait() for event in begun))
        if any(one.done() for one in streams):
            raise RuntimeError("a stream ended before the replica was killed")
        admit_others()
        victim.close()
        return sum(result == expected for result in await asyncio.gather(*streams))

    rows = []
    for setting in ["off", "on"]:
        with contextlib.ExitStack() as victim, fleet(1) as other:
            ports = victim.enter_context(fleet(1)) + other
            with reckon(ports, "passthrough", **QUIET, retries={"continue_streams": setting}) as router:
                target = json.dumps({"target": f"http://127.0.0.1:{other[0]}"}).encode()
                fetch(router.admin_port, "/api/v1/drain", target)
                restore = partial(fetch, router.admin_port, "/api/v1/restore", target)
                rows.append([setting, uvloop.run(broken_streams(router.port, victim, restore))])
    print_table(["`continue_streams`", f"Whole, of {count} streams"], rows)


def in_a_flood(title: str, times_capacity: float, seconds: float, tenants: dict[str, Any]) -> None:
    capacity = 4 / (2000 * 52e-6)

    async def with_flood(port: int) -> list[list[Result]]:
        alone = await arrive(port, "a", 2, seconds)
        rates = {"a": 2, "b": times_capacity * capacity}
        return [alone, *await asyncio.gather(*(arrive(port, key, rate, seconds) for key, rate in rates.items()))]

    with fleet(4, "qwen3-32b") as ports, reckon(ports, "passthrough", **QUIET, **tenants) as router:
        runs = uvloop.run(with_flood(router.port))
    names = ["Quiet tenant, alone", "Quiet tenant, in the flood", "The flood"]
    print_table([title, *COLUMNS], [[name, *describe(run)] for name, run in zip(names, runs, strict=True)])


def fairness(arguments: argparse.Namespace) -> None:
    in_a_flood("Fairness", 10, arguments.seconds / 3, TENANTS)


def priorities(arguments: argparse.Namespace) -> None:
    tenants = [one | {"priority": name} for one, name in zip(TENANTS["tenants"], ["high", "low"], strict=True)]
    in_a_flood("High beside low", 2, arguments.seconds / 3, TENANTS | {"tenants": tenants})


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
        part.__name__: part for part in (sessions, ranks, kill, fairness, priorities, isolation)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--trace", type=Path, help="agent sessions in WEKA's format, for the parts `sessions` and `ranks`"
    )
    parser.add_argument("--users", type=int, default=40)
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--tokens", type=int, default=1000, help="of each prompt in the timing attack")
    parser.add_argument("--port", type=int, help="of a real server on this machine, for the timing attack")
    parser.add_argument("--model", default=MODEL)
    arguments = parser.parse_args()
    if {"sessions", "ranks"} & set(arguments.only) and not arguments.trace:
        parser.error("the parts `sessions` and `ranks` need --trace; or choose others with --only")
    print(processor())
    for name in arguments.only:
        parts[name](arguments)


if __name__ == "__main__":
    main()
