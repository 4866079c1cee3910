"""Times `reckon embed` beside ONNX Runtime and OpenVINO, and compares all with PyTorch's f32."""

import argparse
import os
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

# OpenVINO's tools report their use over the network unless they believe that they run in CI.
os.environ["CI"] = "true"

import numpy as np
import torch
from common import ROOT, best_times, print_table, processor, read_texts, run_reckon
from encoder_peers import Peer, Run, all_peers
from transformers import AutoModel, AutoTokenizer

LENGTHS = [16, 64, 128, 512]


def time_reckon(model: str, texts: Sequence[str], *flags: str) -> float:
    return run_reckon(["embed", "--model", model, *flags], texts)[1]


def time_peer(runs: Sequence[Run], inputs: Sequence[Any]) -> float:
    """Each run is a stream of its own, and takes the next input when it is free."""
    for run in runs:
        run(inputs[0])
    waiting = iter(inputs)
    with ThreadPoolExecutor(len(runs)) as pool:
        start = time.perf_counter()
        list(pool.map(lambda run: [run(ids).shape for ids in waiting], runs))
        return time.perf_counter() - start


class Bench:
    def __init__(self, model: str, texts: list[str], rounds: int) -> None:
        self.model, self.rounds = model, rounds
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.texts = [text for text in texts if len(self.ids(text)) <= 512]
        self.reference = AutoModel.from_pretrained(model).eval()
        self.tokens_per_turn = 4096 if self.reference.num_parameters() < 50e6 else 512
        calibration = [self.ids(text) for text in self.texts[-32:]]
        self.peers: dict[str, Peer] = all_peers(model, ROOT / "build/bench" / model.split("/")[-1], calibration)

    def ids(self, text: str) -> list[int]:
        return list(self.tokenizer(text, verbose=False)["input_ids"])

    def text_of_length(self, tokens: int, generator: random.Random) -> str:
        words = [word for word in " ".join(self.texts).split() if word.isalpha()][:3000]
        text = "The"
        while len(self.ids(text)) < tokens:
            longer = f"{text} {generator.choice(words)}"
            text = longer if len(self.ids(longer)) <= tokens else text
        return text

    def latency(self, tokens: int) -> dict[str, float]:
        texts = [self.text_of_length(tokens, random.Random(tokens))] * (self.tokens_per_turn // tokens)
        inputs = [np.array([self.ids(text)]) for text in texts]
        contenders: dict[str, Callable[[], float]] = {
            "Reckon": partial(time_reckon, self.model, texts, "--threads", "1", "--batch", "1")
        }
        contenders |= {name: partial(time_peer, [peer(1, tokens)], inputs) for name, peer in self.peers.items()}
        return {name: seconds * 1000 / len(texts) for name, seconds in best_times(contenders, self.rounds).items()}

    def throughput(self) -> dict[str, float]:
        """Milliseconds per thousand tokens on all cores. Each peer gets the better of a stream per core and one."""
        cores = len(os.sched_getaffinity(0))
        generator = random.Random(0)
        lengths = [12, 20, 31, 45, 64, 90, 140, 230, 400] * (self.tokens_per_turn // 512)
        by_length = {tokens: self.text_of_length(tokens, generator) for tokens in set(lengths)}
        texts = [by_length[tokens] for tokens in generator.sample(lengths, len(lengths))]
        inputs = [np.array([self.ids(text)]) for text in texts]

        def better_of(*layouts: list[Run]) -> float:
            return min(time_peer(runs, inputs) for runs in layouts)

        contenders: dict[str, Callable[[], float]] = {"Reckon": partial(time_reckon, self.model, texts)}
        for name, peer in self.peers.items():
            contenders[name] = partial(better_of, [peer(1, -1) for _ in range(cores)], [peer(cores, -1)])
        return {name: seconds * 1e6 / sum(lengths) for name, seconds in best_times(contenders, 2).items()}

    def accuracy(self, count: int) -> dict[str, str]:
        """The mean and the least cosine of the pooled embeddings to PyTorch's."""
        texts = self.texts[:count]
        inputs = [np.array([self.ids(text)]) for text in texts]

        def pooled(run: Run) -> Any:
            means = np.array([np.asarray(run(ids))[0].mean(0) for ids in inputs])
            return means / np.linalg.norm(means, axis=1, keepdims=True)

        with torch.no_grad():
            truth = pooled(lambda ids: self.reference(torch.tensor(ids)).last_hidden_state)
        found = {
            "Reckon": np.array([row["embedding"] for row in run_reckon(["embed", "--model", self.model], texts)[0]])
        }
        found |= {name: pooled(peer(1, -1)) for name, peer in self.peers.items()}
        cosines = {name: (embeddings * truth).sum(1) for name, embeddings in found.items()}
        return {name: f"{values.mean():.4f} / {values.min():.4f}" for name, values in cosines.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--data", help="a folder of JSONL prompts (default: paragraphs of Reckon's own docs)")
    parser.add_argument("--texts", type=int, default=200, help="how many to check the accuracy on")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    texts = read_texts(arguments.data)
    bench = Bench(
        arguments.model, random.Random(0).sample(texts, min(len(texts), arguments.texts + 100)), arguments.rounds
    )

    columns = [*map(bench.latency, LENGTHS), bench.throughput()]
    accuracy = bench.accuracy(arguments.texts)
    rows: list[list[object]] = [[name, *(column[name] for column in columns), accuracy[name]] for name in accuracy]
    rows.append(["Fastest peer / Reckon", *(min(c[name] for name in bench.peers) / c["Reckon"] for c in columns), ""])
    print(f"{arguments.model} on {processor()}, in ms")
    print_table(["", *(f"{n} tokens" for n in LENGTHS), "1,000 mixed tokens, all cores", "Cosine, mean / least"], rows)


if __name__ == "__main__":
    main()
