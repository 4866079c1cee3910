"""What the guards cost, and their PII findings beside Presidio's. docs/benchmarks.md describes each part."""

import argparse
import json
import lzma
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common import ROOT, print_table, processor, read_texts, run_reckon
from servers import CHAT, chat_body, fetch, nginx, reckon

CORE = {"PERSON", "EMAIL_ADDRESS", "PHONE_NUMBER", "LOCATION", "US_SSN", "CREDIT_CARD", "IBAN_CODE"}
Spans = Sequence[dict[str, Any]]


def screen(texts: list[str]) -> None:
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("\n".join(texts))
        file.flush()
        subprocess.run([ROOT / "build/bench_inner", "screen", file.name], check=True)


def latency(texts: list[str]) -> None:
    """One client sends a cold prompt of 32 KB, and then the next turn of that conversation."""
    generator, short = random.Random(0), [text for text in texts if len(text) < 300]

    sources = {
        "prompts": texts,
        "prose": [text for text in read_texts(None) if len(text) > 200 and "|" not in text and "```" not in text],
        "code": [path.read_text() for path in sorted(ROOT.glob("src/*/*.cpp"))],
    }

    def conversation(kind: str) -> list[bytes]:
        document = " ".join(generator.sample(sources[kind], min(len(sources[kind]), 400)))[:32_000]
        turns = [("user", document), ("assistant", generator.choice(texts)[:800]), ("user", generator.choice(short))]
        messages = [{"role": role, "content": content} for role, content in turns]
        return [chat_body("", messages=messages[:count]) for count in (1, 3)]

    def milliseconds(port: int, body: bytes) -> float:
        time.sleep(0.1)
        start = time.perf_counter()
        fetch(port, CHAT, body)
        return 1000 * (time.perf_counter() - start)

    def measure(port: int, count: int, kind: str = "prompts") -> list[list[float]]:
        return [
            sorted(c)
            for c in zip(*([milliseconds(port, b) for b in conversation(kind)] for _ in range(count)), strict=True)
        ]

    rows: list[list[object]] = []
    with nginx() as backend:
        direct = [statistics.median(times) for times in measure(backend.port, 10)]
        mask, block = {"pii": "mask"}, {"injection": {"action": "block", "threshold": 1}}
        cases: list[tuple[str, object, int, str]] = [("flag (default)", {}, 150, "prompts")]
        cases += [(name, guards, 8, kind) for name, guards in (("mask", mask), ("block", block)) for kind in sources]
        for name, guards, count, kind in cases:
            with reckon([backend.port], guards=guards) as router:
                columns = zip(measure(router.port, count, kind), direct, strict=True)
                added = [times[int(share * (count - 1))] - base for times, base in columns for share in (0.5, 0.99)]
                rows.append([f"{name}, {kind}", count, *added])
    print_table(["Added ms", "Conversations", "Cold p50", "p99", "Later turn p50", "p99"], rows)


def scores(labelled: Sequence[Spans], found: Sequence[Spans]) -> str:
    def hits(spans: Spans, others: Spans) -> list[bool]:
        return [
            any(s["start"] < o["end"] and o["start"] < s["end"] for o in others) for s in spans if s["type"] in CORE
        ]

    pairs = list(zip(labelled, found, strict=True))
    recall = [hit for truth, own in pairs for hit in hits(truth, [s for s in own if s["type"] in CORE])]
    precision = [hit for truth, own in pairs for hit in hits(own, truth)]
    return f"{statistics.mean(recall):.2f} / {statistics.mean(precision):.2f}"


def presidio(folder: Path) -> None:
    import tldextract
    from presidio_analyzer import AnalyzerEngine

    # Presidio's check of e-mail addresses would otherwise download a list of suffixes, of which it has a copy.
    tldextract.tldextract.TLD_EXTRACTOR = tldextract.TLDExtract(suffix_list_urls=())
    analyzer, rows = AnalyzerEngine(), []
    for path in sorted(folder.glob("*.jsonl.xz")):
        with lzma.open(path) as lines:
            test = [row for row in map(json.loads, lines) if row["split"] == "test" and "text" in row]
        if not test:
            continue
        ours, our_seconds = run_reckon(["classify", "--threads", "1"], [row["text"] for row in test])
        start = time.perf_counter()
        theirs = [
            [{"start": r.start, "end": r.end, "type": r.entity_type} for r in analyzer.analyze(row["text"], "en")]
            for row in test
        ]
        ratio, labelled = (time.perf_counter() - start) / our_seconds, [row["spans"] for row in test]
        rows.append(
            [path.name.split(".")[0], scores(labelled, [row["pii"] for row in ours]), scores(labelled, theirs), ratio]
        )
    print_table(["Recall / precision", "Reckon", "Presidio", "Presidio's time / Reckon's"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder of JSONL prompts (default: paragraphs of Reckon's own docs)")
    parser.add_argument("--presidio", type=Path, metavar="FOLDER", help="only score both on these labelled files")
    arguments = parser.parse_args()
    print(processor(), flush=True)
    if arguments.presidio:
        return presidio(arguments.presidio)
    texts = read_texts(arguments.data)
    screen(texts)
    return latency(texts)


if __name__ == "__main__":
    main()
