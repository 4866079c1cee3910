"""The local model of the thinking benchmark: SmolLM3-3B in int8, on vLLM on the CPU."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path

from common import ROOT

MODEL = "HuggingFaceTB/SmolLM3-3B"
WEIGHTS = ROOT / ".tools/thinking/SmolLM3-3B-int8"
# Without such a phrase before the closing tag, the model goes on thinking in its answer.
BUDGET_PHRASE = "I have no time left, so I will stop thinking and give my final answer now."
# The model's own setting is a top_p of 0.95, whose sort of the vocabulary takes a tenth of a CPU's time.
SAMPLING = {"top_p": 1, "top_k": 20}
LOADING_SECONDS = 1800
ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_CPU_KVCACHE_SPACE": "5",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    # These keep freed tensors in the process, which would otherwise fault their pages in again at every step.
    "MALLOC_MMAP_THRESHOLD_": "4000000000",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
}


@contextlib.contextmanager
def running(command: Sequence[object], output: Path) -> Iterator[subprocess.Popen[bytes]]:
    """The process ends with this one, even if this one is killed. Its standard error is left to the terminal."""
    with output.open("ab") as file:
        process = subprocess.Popen(["setpriv", "--pdeathsig", "TERM", *map(str, command)], stdout=file)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_ready(url: str) -> bool:
    with contextlib.suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False


@contextlib.contextmanager
def serving(command: Sequence[object], ready_url: str, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with running(["sh", "-c", 'exec "$@" 2>&1', "sh", *command], log) as server:
        deadline = time.monotonic() + LOADING_SECONDS
        while not is_ready(ready_url):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"error: a server did not start; {log} says why")
            time.sleep(0.2)
        yield server


@contextlib.contextmanager
def local_model(threads: int, log: Path) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Yields the server's URL and its process."""
    if subprocess.run([ROOT / "scripts/setup.sh", "vllm", "thinking"]).returncode != 0:
        sys.exit("error: cannot set up the local model; mend the cause above, or pass --endpoint")
    port = free_port()
    command: list[object] = ["env", *(f"{name}={value}" for name, value in ENVIRONMENT.items())]
    command += [f"OMP_NUM_THREADS={threads or len(os.sched_getaffinity(0))}", ROOT / ".venv-vllm/bin/vllm", "serve"]
    command += [WEIGHTS, "--served-model-name", MODEL, "--host", "127.0.0.1", "--port", port, "--enforce-eager"]
    command += ["--dtype", "bfloat16", "--max-model-len", 4096, "--max-num-seqs", 64, "--max-num-batched-tokens", 512]
    command += ["--block-size", 32, "--enable-prefix-caching", "--enable-prompt-tokens-details"]
    command += ["--override-generation-config", json.dumps(SAMPLING), "--reasoning-parser", "qwen3"]
    tags = {"reasoning_start_str": "<think>", "reasoning_end_str": f"\n\n{BUDGET_PHRASE}\n</think>"}
    command += ["--reasoning-config", json.dumps(tags)]
    url = f"http://127.0.0.1:{port}"
    with serving(command, url + "/health", log) as server:
        yield url, server
