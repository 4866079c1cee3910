"""Measures Reckon's proxy beside Envoy, smg and vllm-router. docs/benchmarks.md describes each part."""

import argparse
import contextlib
import itertools
import random
import re
import resource
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import uvloop
from common import print_table, processor, read_texts
from servers import (
    CHAT,
    MODEL,
    PROXIES,
    Server,
    chat_body,
    envoy,
    envoy_before_reckon,
    fetch,
    free_port,
    nginx,
    reckon,
    streaming_replica,
)
from streams import request_bytes, time_first_events

MB = 2**20

# Each request gets a number of its own, so that none is answered from Reckon's memory of earlier texts.
WRK_SCRIPT = """
local bodies, count = {}, 0
for line in io.lines("bodies") do bodies[#bodies + 1] = {line:match("^(.*)@@@(.*)$")} end
function request()
  count = count + 1
  local parts = bodies[count % #bodies + 1]
  local mark = (tostring(count):gsub("%d", function(digit) return string.char(97 + digit) end))
  local headers = {["Content-Type"] = "application/json", Authorization = wrk.headers["Authorization"]}
  return wrk.format("POST", nil, headers, parts[1] .. mark .. parts[2])
end
"""


def conversations(texts: list[str], size: int) -> list[bytes]:
    """Bodies of `size` bytes: a real prompt, after as much earlier conversation as it takes."""
    generator = random.Random(size)
    bodies = []
    for question in [text for text in texts if len(chat_body(text)) < 900][:300]:
        messages = [{"role": "user", "content": question + " @@@"}]
        while (room := size - len(chat_body("", messages=messages)) - 40) > 0:
            role = "assistant" if len(messages) % 2 else "user"
            messages.insert(0, {"role": role, "content": " ".join(generator.choices(texts, k=4))[: max(room // 2, 9)]})
        bodies.append(chat_body("", messages=messages))
    return bodies


@contextlib.contextmanager
def wrk(port: int, bodies: list[bytes], seconds: int, key: str = "") -> Iterator[subprocess.Popen[str]]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bodies").write_bytes(b"\n".join(bodies))
        Path(folder, "script.lua").write_text(f'wrk.headers["Authorization"] = "Bearer {key}"' * bool(key) + WRK_SCRIPT)
        command = ["wrk", "-t1", "-c64", f"-d{seconds}s", "--timeout", "20s", "-s", "script.lua"]
        with subprocess.Popen(
            [*command, f"http://127.0.0.1:{port}{CHAT}"], cwd=folder, stdout=subprocess.PIPE, text=True
        ) as load:
            try:
                yield load
            finally:
                load.kill()


def requests_answered(load: subprocess.Popen[str]) -> int:
    report = load.communicate()[0]
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"some requests failed:\n{report}")
    return int(re.findall(r"(\d+) requests in", report)[0])


def cpu(texts: list[str]) -> None:
    def microseconds_each(proxy: Server, bodies: list[bytes]) -> float:
        before = proxy.cpu_seconds()
        with wrk(proxy.port, bodies, 4) as load:
            answered = requests_answered(load)
        return (proxy.cpu_seconds() - before) * 1e6 / answered

    starts = PROXIES.copy()
    starts["Reckon, screen only"] = partial(reckon, classifier={"encoder": "off"})
    sizes = [conversations(texts, size) for size in (1024, 65536)]
    costs: dict[str, list[list[float]]] = {name: [] for name in sorted(starts)}
    with nginx() as first, nginx() as second:
        for name in list(costs) * 3:
            with starts[name]([first.port, second.port]) as proxy:
                costs[name].append([microseconds_each(proxy, bodies) for bodies in sizes])
    medians = {name: list(map(statistics.median, zip(*runs, strict=True))) for name, runs in costs.items()}
    ours = medians["Reckon, passthrough"]
    rows = [[name, *map(round, row), row[0] / ours[0], row[1] / ours[1]] for name, row in medians.items()]
    print_table(["CPU per request, µs", "1 KB", "64 KB", "1 KB, ratio", "64 KB, ratio"], rows)


def latency(texts: list[str]) -> None:
    tokens, seconds_per_token, samples = 20, 0.1, 2000
    marks = ("".join(letters) for letters in itertools.product("abcdefghij", repeat=6))

    def percentiles(port: int, clients: int) -> list[float]:
        prompts = itertools.islice(itertools.cycle(texts), samples + clients)
        requests = [request_bytes(chat_body(f"{text} {next(marks)}", stream=True)) for text in prompts]
        times = uvloop.run(time_first_events(port, requests, clients, tokens * seconds_per_token, samples // clients))
        cuts = statistics.quantiles(times, n=100)
        return [cuts[49] * 1000, cuts[98] * 1000]

    rows: list[list[object]] = []
    with streaming_replica(tokens, seconds_per_token) as backend:
        direct = percentiles(backend.port, 100) + percentiles(backend.port, 500)
        for name, start in PROXIES.items():
            with start([backend.port]) as proxy:
                before = proxy.cpu_seconds()
                through = percentiles(proxy.port, 100)
                spent = (proxy.cpu_seconds() - before) * 1000 / (samples + 100)
                through += percentiles(proxy.port, 500)
                rows.append([name, *(total - base for total, base in zip(through, direct, strict=True)), spent])
                if name == "Reckon, classifying":
                    share = proxy.metric(r'reckon_classifications_total\{.*read_by="encoder') / proxy.metric(
                        "reckon_requests_total"
                    )
                    missed = proxy.metric(r'reckon_classifications_total\{.*read_by="screen_encoder')
                    print(f"\nThe encoder read {share:.1%} of the prompts, and was late or busy for {missed:.0f}.")
    header = ["Added to the first event, ms", "100 streams, p50", "p99", "500 streams, p50", "p99", "CPU at 100"]
    print_table(header, rows)


def ext_proc(texts: list[str]) -> None:
    """Reckon classifies with its defaults. A stream has 20 events, and behind Envoy each of them passes Reckon."""
    tokens, seconds_per_token, samples = 20, 0.1, 2000
    marks = itertools.count()

    def measure(*servers: Server) -> list[float]:
        row = []
        for clients in (100, 500):
            prompts = itertools.islice(itertools.cycle(texts), samples + clients)
            requests = [request_bytes(chat_body(f"{text} {next(marks):x}", stream=True)) for text in prompts]
            before = sum(server.cpu_seconds() for server in servers)
            timing = time_first_events(
                servers[0].port, requests, clients, tokens * seconds_per_token, samples // clients
            )
            cuts = statistics.quantiles(uvloop.run(timing), n=100)
            spent = sum(server.cpu_seconds() for server in servers) - before
            row += [cuts[49] * 1000, cuts[98] * 1000, spent * 1000 / len(requests)]
        return row

    rows: list[list[object]] = []
    port = free_port()
    with streaming_replica(tokens, seconds_per_token) as backend:
        with envoy([backend.port]) as alone:
            rows.append(["Envoy alone", *measure(alone)])
        for name, settings in [("", {}), (", screen only", {"classifier": {"encoder": "off"}})]:
            with reckon([backend.port], "auto", MODEL, ext_proc={"listen": port}, **settings) as router:
                rows.append([f"Reckon alone{name}", *measure(router)])
                for mode in ("full duplex", "buffered")[: 2 if settings else 1]:
                    with envoy_before_reckon(port, mode == "full duplex") as front:
                        rows.append([f"Envoy and Reckon{name}, {mode}", *measure(front, router)])
    print_table(["First event and CPU, ms", "100 streams, p50", "p99", "CPU", "500 streams, p50", "p99", "CPU"], rows)


def streams(texts: list[str]) -> None:
    def kilobytes_each(proxy: Server, count: int) -> float:
        before = proxy.memory()
        with contextlib.ExitStack() as stack:
            for text in itertools.islice(itertools.cycle(texts), count):
                connection = stack.enter_context(socket.create_connection(("127.0.0.1", proxy.port), timeout=30))
                connection.sendall(request_bytes(chat_body(text, stream=True)))
                if not connection.recv(4096).startswith(b"HTTP/1.1 200"):
                    raise RuntimeError("a stream was refused")
            return (proxy.memory() - before) / count / 1024

    rows = []
    # Envoy's default circuit breaker allows 1,024 requests.
    for name, start, count in [("Reckon, classifying", reckon, 8000), ("Envoy", envoy, 1000)]:
        with streaming_replica(100, 10) as backend, start([backend.port]) as proxy:
            rows.append([name, count, kilobytes_each(proxy, count)])
    print_table(["Open streams", "Streams", "KB each"], rows)


def soak(texts: list[str]) -> None:
    """Without the encoder, nothing may grow. With it, its memory of texts fills, and its word table is paged in."""
    for classifier in ({"encoder": "off"}, {}):
        soak_once(texts, classifier)


def soak_once(texts: list[str], classifier: dict[str, str]) -> None:
    """A million requests, while other clients leave early and a replica is killed again and again."""
    generator = random.Random(1)
    rows: list[list[object]] = []
    with nginx() as steady, streaming_replica(3, 0.01) as slow, contextlib.ExitStack() as victim:
        victim_port = victim.enter_context(nginx()).port
        with (
            reckon([steady.port, slow.port, victim_port], classifier=classifier) as proxy,
            wrk(proxy.port, conversations(texts, 1024), 3600),
        ):
            for kills in itertools.count(1):
                for text in generator.choices(texts, k=200):
                    with socket.create_connection(("127.0.0.1", proxy.port)) as leaver:
                        leaver.sendall(
                            request_bytes(chat_body(text, stream=True))[: generator.choice([None, None, 99])]
                        )
                        time.sleep(0.005)
                victim.close()
                time.sleep(0.3)
                victim.enter_context(nginx(victim_port))
                served = proxy.metric("reckon_requests_total")
                if served >= 200_000 * (len(rows) + 1):
                    failed = proxy.metric(r'reckon_requests_total\{.*status="5')
                    rows.append(
                        [
                            int(served),
                            kills * 200,
                            kills,
                            int(failed),
                            proxy.memory("RssAnon") / MB,
                            proxy.memory() / MB,
                        ]
                    )
                if served >= 1_000_000:
                    break
    print_table(["Requests", "Clients that left", "Replica kills", "Answers of 5xx", "Heap, MB", "Resident, MB"], rows)


def growth(_texts: list[str]) -> None:
    """Each request has a mark of its own in every text, since Reckon reads a text only the first time."""
    shapes = {
        "one string": lambda size: chat_body("@@@" + "A" * size),
        "escapes": lambda size: chat_body("@@@" + 'é\n"' * (size // 10)),
        "short messages": lambda size: chat_body(
            "", messages=[{"role": "user", "content": "@@@" + "a" * 997}] * (size // 1033)
        ),
    }
    rows = []
    with nginx() as backend:
        for (shape, make), size in itertools.product(shapes.items(), [3, 30, 300]):
            body = make(size * MB)
            with reckon([backend.port], limits={"body": "400MB"}) as proxy:
                cpu_before, memory_before, repeats = proxy.cpu_seconds(), proxy.memory(), min(600 // size, 30)
                for number in range(repeats):
                    status, reply = fetch(proxy.port, CHAT, body.replace(b"@@@", b"%03d" % number))
                    if status != 200:
                        raise RuntimeError(f"{size} MB of {shape} were refused: {reply!r}")
                cost = (proxy.cpu_seconds() - cpu_before) * 1000 / repeats / size
                rows.append([shape, size, cost, (proxy.memory("VmHWM") - memory_before) / len(body)])
    print_table(["Body", "MB", "CPU per MB, ms", "Peak memory / body"], rows)


def start(_texts: list[str]) -> None:
    with nginx() as backend:
        began = time.perf_counter()
        with reckon([backend.port]) as proxy:
            row = [
                MODEL,
                time.perf_counter() - began,
                proxy.memory("VmHWM") / MB,
                int(proxy.metric("reckon_encoder_ready")),
            ]
    print_table(["Start", "Seconds until ready", "Peak memory, MB", "Encoder loaded"], [row])


def main() -> None:
    parts = {part.__name__: part for part in (start, cpu, latency, ext_proc, streams, soak, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--data", help="a folder of JSONL prompts (default: paragraphs of Reckon's own docs)")
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    texts = read_texts(arguments.data)
    random.Random(0).shuffle(texts)
    print(processor())
    for name in arguments.only:
        parts[name](texts)


if __name__ == "__main__":
    main()
