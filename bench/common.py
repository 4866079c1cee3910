"""What the benchmarks share."""

import gzip
import json
import lzma
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
RECKON = str(Path(os.environ.get("RECKON", ROOT / "build/reckon")).resolve())
OPENERS: dict[str, Callable[..., Any]] = {".xz": lzma.open, ".gz": gzip.open}


def processor() -> str:
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
    extensions = [flag for flag in ("avx2", "avx_vnni", "avx512_vnni", "amx_int8") if flag in facts.get("flags", "")]
    return f"{facts.get('model name')}, family {facts.get('cpu family')} ({', '.join(extensions)})"


def run_reckon(arguments: Sequence[str], texts: Sequence[str]) -> tuple[list[dict[str, Any]], float]:
    """A command's line for each text, and the seconds that it took after loading."""
    rows = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    command = [RECKON, *arguments, "--jsonl", "-", "--timing"]
    done = subprocess.run(command, input=rows, capture_output=True, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()], json.loads(done.stderr.splitlines()[-1])["seconds"]


def best_times(contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """They take turns, so that a noisy spell falls on all alike. One at twice the best peer's time stops early."""
    best = {name: measure() for name, measure in contenders.items()}
    peers = list(best.values())[1:]
    for _ in range(rounds - 1):
        for name, measure in contenders.items():
            if best[name] < 2 * min(peers) or name == next(iter(best)):
                best[name] = min(best[name], measure())
    return best


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )


def read_texts(folder: str | None) -> list[str]:
    """Every prompt or text in a folder's JSONL files, or else the prose and prompts that come with Reckon."""
    if folder is None:
        prose = [
            part
            for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
            for part in path.read_text().split("\n\n")
        ]
        return prose + (ROOT / "src/learn/prompts.txt").read_text().splitlines()
    texts = []
    for path in sorted(Path(folder).rglob("*.jsonl*")):
        with OPENERS.get(path.suffix, open)(path, "rb") as lines:
            rows = [json.loads(line) for line in lines]
        texts += [row[key] for row in rows for key in ("prompt", "text") if isinstance(row.get(key), str)]
    return texts
