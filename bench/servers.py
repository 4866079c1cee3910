"""Starts the proxies and the back ends that the benchmarks compare, all on loopback."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import RECKON, ROOT

MODEL = "Qwen/Qwen3-8B"
CHAT = "/v1/chat/completions"
CORES = len(os.sched_getaffinity(0))
PROGRAMS = Path(sys.executable).parent
ENVOY_FLAGS = ["--concurrency", CORES, "--disable-hot-restart", "-l", "error", "-c"]

USAGE = {"prompt_tokens": 200, "completion_tokens": 2, "total_tokens": 202}
CHOICE = {"index": 0, "message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"}
FIXED_REPLIES = {
    CHAT: {"id": "c", "object": "chat.completion", "created": 1, "model": MODEL, "choices": [CHOICE], "usage": USAGE},
    # vllm-router is cache-aware only if replicas answer this.
    CHAT + "/render": {"token_ids": list(range(200))},
    "/v1/models": {"object": "list", "data": [{"id": MODEL, "object": "model", "owned_by": "vllm"}]},
    "/version": {"version": "0.32.0"},
    "/health": {},
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def chat_body(text: str, **fields: Any) -> bytes:
    return json.dumps({"model": MODEL, "messages": [{"role": "user", "content": text}], **fields}).encode()


def fetch(port: int, path: str, body: bytes | None = None, key: str = "") -> tuple[int, bytes]:
    credentials = {"authorization": f"Bearer {key}"} if key else {}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("POST" if body else "GET", path, body, {"content-type": "application/json"} | credentials)
        reply = connection.getresponse()
        return reply.status, reply.read()


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int
    admin_port: int = 0

    def cpu_seconds(self) -> float:
        """Of the process and all that it started."""
        ticks = 0
        for path in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                fields = path.read_text().rpartition(")")[2].split()
                ticks += int(fields[11]) + int(fields[12]) if int(fields[2]) == self.process.pid else 0
        return ticks / os.sysconf("SC_CLK_TCK")

    def memory(self, field: str = "VmRSS") -> int:
        return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) * 1024

    def metric(self, pattern: str) -> float:
        text = fetch(self.admin_port, "/metrics")[1].decode()
        return sum(float(value) for value in re.findall(rf"^{pattern}\S* (\S+)$", text, re.M))


@contextlib.contextmanager
def running(
    port: int, command: Callable[[Path], Sequence[object]], admin_port: int = 0, model: str = MODEL, key: str = ""
) -> Iterator[Server]:
    """Yields once the server is ready, or answers a chat request. `command` is given a folder for its files."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        words = list(map(str, command(Path(folder))))
        process = subprocess.Popen(words, stdout=log, stderr=log, cwd=folder, start_new_session=True)
        try:
            deadline = time.monotonic() + 90
            while True:
                with contextlib.suppress(OSError):
                    if admin_port and fetch(admin_port, "/readyz")[0] == 200:
                        break
                    if not admin_port and fetch(port, CHAT, chat_body("Hi", model=model), key)[0] == 200:
                        break
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{words[0]} did not start:\n{Path(log.name).read_text()[-2000:]}")
                time.sleep(0.005)
            yield Server(process, port, admin_port)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


Running = contextlib.AbstractContextManager[Server]


def written(path: Path, content: object) -> Path:
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def nginx(port: int = 0) -> Running:
    port = port or free_port()
    routes = "".join(
        f"location = {path} {{ return 200 '{json.dumps(body)}'; }}" for path, body in FIXED_REPLIES.items()
    )
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    text = f"""daemon off; master_process off; pid pid; events {{ worker_connections 4096; }}
        http {{ access_log off; keepalive_requests 100000000; client_max_body_size 0; default_type application/json;
        {folders} server {{ listen 127.0.0.1:{port}; {routes} }} }}"""
    return running(port, lambda at: ["/usr/sbin/nginx", "-p", at, "-e", "stderr", "-c", written(at / "conf", text)])


def streaming_replica(tokens: int, seconds_per_token: float) -> Running:
    port = free_port()
    return running(
        port, lambda _: [sys.executable, Path(__file__).with_name("streams.py"), port, tokens, seconds_per_token]
    )


def urls(backends: Sequence[int]) -> list[str]:
    return [f"http://127.0.0.1:{port}" for port in backends]


def reckon(backends: Sequence[int], mode: str = "auto", model: str = MODEL, **settings: Any) -> Running:
    port, admin = free_port(), free_port()
    config = {"listen": port, "admin": {"listen": admin}, "reasoning": {"mode": mode}, **settings}
    config["models"] = [{"name": model, "replicas": urls(backends)}]
    return running(port, lambda at: [RECKON, "serve", "--config", written(at / "reckon.yaml", config)], admin)


def envoy(backends: Sequence[int]) -> Running:
    def address(number: int) -> dict[str, Any]:
        return {"socket_address": {"address": "127.0.0.1", "port_value": number}}

    def extension(kind: str, **settings: Any) -> dict[str, Any]:
        return {
            "name": kind,
            "typed_config": {"@type": f"type.googleapis.com/envoy.extensions.filters.{kind}", **settings},
        }

    port = free_port()
    route = {"match": {"prefix": "/"}, "route": {"cluster": "fleet", "timeout": "0s"}}
    manager = extension(
        "network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix="bench",
        route_config={"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": [route]}]},
        http_filters=[extension("http.router.v3.Router")],
    )
    endpoints = [{"lb_endpoints": [{"endpoint": {"address": address(backend)}} for backend in backends]}]
    config = {
        "listeners": [{"address": address(port), "filter_chains": [{"filters": [manager]}]}],
        "clusters": [{"name": "fleet", "load_assignment": {"cluster_name": "fleet", "endpoints": endpoints}}],
    }
    return running(
        port, lambda at: [PROGRAMS / "envoy", *ENVOY_FLAGS, written(at / "e.json", {"static_resources": config})]
    )


def envoy_before_reckon(ext_proc_port: int, is_duplex: bool) -> Running:
    """With the shipped configuration."""
    port = free_port()
    text = (ROOT / "deploy/envoy.yaml").read_text()
    text = text.replace("port_value: 8080", f"port_value: {port}").replace(
        "port_value: 9002", f"port_value: {ext_proc_port}"
    )
    if not is_duplex:
        text = text.replace("FULL_DUPLEX_STREAMED", "BUFFERED", 1).replace("FULL_DUPLEX_STREAMED", "STREAMED")
    return running(port, lambda at: [PROGRAMS / "envoy", *ENVOY_FLAGS, written(at / "envoy.yaml", text)])


def cache_aware_router(program: Sequence[str], backends: Sequence[int]) -> Running:
    port, model = free_port(), json.loads(fetch(backends[0], "/v1/models")[1])["data"][0]["id"]
    flags = ["--host", "127.0.0.1", "--port", port, "--prometheus-host", "127.0.0.1", "--prometheus-port", free_port()]
    flags += ["--policy", "cache_aware", "--log-level", "error", "--worker-urls", *urls(backends)]
    return running(port, lambda _: [PROGRAMS / program[0], *program[1:], *flags], model=model)


PROXIES: dict[str, Callable[[Sequence[int]], Running]] = {
    "Reckon, passthrough": lambda backends: reckon(backends, "passthrough", guards={"pii": "off", "injection": "off"}),
    "Reckon, classifying": reckon,
    "Envoy": envoy,
    "smg": lambda backends: cache_aware_router(["smg", "launch", "--disable-tokenizer-autoload"], backends),
    "vllm-router": lambda backends: cache_aware_router(["vllm-router"], backends),
}
