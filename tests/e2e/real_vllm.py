"""A real vLLM on the CPU."""

import contextlib
import json
import os
import signal
import subprocess
import urllib.request

from harness import ROOT, eventually, free_ports

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# This model cannot think, so its template shows the switch: like Qwen3's, it adds an empty think block for off.
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
    "{% if enable_thinking is false %}<think></think>{% elif enable_thinking is true %}<think>{% endif %}"
)
ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_SERVER_DEV_MODE": "1",
    "VLLM_ENABLE_RESPONSES_API_STORE": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
}


@contextlib.contextmanager
def starting(folder, ranks=1):
    """Gives a function that waits until it serves, and returns its URL. That function's kill() crashes it."""
    (folder / "template.jinja").write_text(TEMPLATE)
    port = free_ports(1)[0]
    events = {"enable_kv_cache_events": True, "publisher": "zmq", "topic": "kv"}
    events |= {"endpoint": f"ipc://{folder}/events", "replay_endpoint": f"ipc://{folder}/replay"}
    command = [ROOT / ".venv-vllm/bin/vllm", "serve", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--dtype", "float32", "--max-model-len", "2048", "--enforce-eager", "--block-size", "32"]
    command += ["--enable-prefix-caching", "--enable-prompt-tokens-details"]
    command += ["--data-parallel-size", str(ranks)] if ranks > 1 else ["--kv-events-config", json.dumps(events)]
    command += ["--chat-template", folder / "template.jinja"]
    with (folder / "vllm.log").open("w") as log:
        vllm = subprocess.Popen(
            command, stdout=log, stderr=log, env={**os.environ, **ENVIRONMENT}, start_new_session=True
        )

    def serves():
        assert vllm.poll() is None, (folder / "vllm.log").read_text()[-3000:]
        with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
            return f"http://127.0.0.1:{port}"

    def wait():
        return eventually(serves, seconds=900)

    wait.kill = lambda: os.killpg(vllm.pid, signal.SIGKILL)
    try:
        yield wait
    finally:
        vllm.terminate()
        vllm.wait(60)
