"""Times the tokenizers beside the `tokenizers` package, and classification beside the paper's design."""

import argparse
import os
import random
import time
from collections.abc import Callable
from functools import partial

os.environ["TOKENIZERS_PARALLELISM"] = "false"

import torch
from common import best_times, print_table, processor, read_texts, run_reckon
from tokenizers import Tokenizer
from transformers import AutoModel

MODERNBERT = "answerdotai/ModernBERT-base"
TOKENIZERS = {
    "WordPiece": "sentence-transformers/all-MiniLM-L6-v2",
    "Byte-level BPE": MODERNBERT,
    "Unigram": "FacebookAI/xlm-roberta-base",
}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def tokenizer_row(name: str, model: str, texts: list[str]) -> list[object]:
    """Both find offsets. The package gets the texts in one call, and keeps its cache of words between rounds."""
    peer = Tokenizer.from_pretrained(model)
    peer.no_padding()
    peer.no_truncation()
    times = best_times(
        {
            "ours": lambda: run_reckon(["tokenize", "--model", model], texts)[1],
            "theirs": partial(seconds, lambda: peer.encode_batch(texts)),
        },
        rounds=3,
    )
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    return [name, megabytes / times["ours"], megabytes / times["theirs"], times["theirs"] / times["ours"]]


def classification_rows(texts: list[str]) -> list[list[object]]:
    """The paper runs three f32 ModernBERT passes. One is timed, on a sample, and counted three times."""
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    tokenizer, model = Tokenizer.from_pretrained(MODERNBERT), AutoModel.from_pretrained(MODERNBERT).eval()

    def row(name: str, prompts: list[str], *flags: str) -> list[object]:
        by_length = sorted(prompts, key=len)
        inputs = [
            torch.tensor([tokenizer.encode(text).ids]) for text in by_length[len(prompts) // 24 :: len(prompts) // 12]
        ]
        times = best_times(
            {
                "ours": lambda: run_reckon(["classify", "--threads", "1", *flags], prompts)[1] / len(prompts),
                "theirs": lambda: 3 * seconds(lambda: [model(ids) for ids in inputs]) / len(inputs),
            },
            rounds=2,
        )
        return [name, times["ours"] * 1000, times["theirs"] * 1000, round(times["theirs"] / times["ours"])]

    return [row("All signals", texts), row("Subject and reasoning, without the guards", texts, "--no-guards")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder of JSONL prompts (default: paragraphs of Reckon's own docs)")
    texts = sorted(set(read_texts(parser.parse_args().data)))
    random.Random(0).shuffle(texts)
    print(processor())
    rows = [tokenizer_row(name, model, texts[:8000]) for name, model in TOKENIZERS.items()]
    print_table(["MB/s on one thread", "Reckon", "`tokenizers`", "Ratio"], rows)
    typical = [text for text in texts if len(text) <= 2000][:600]
    print_table(
        ["Mean ms on one thread", "Reckon", "Three f32 ModernBERT passes", "Ratio"], classification_rows(typical)
    )


if __name__ == "__main__":
    main()
