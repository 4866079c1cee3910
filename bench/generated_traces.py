"""Writes three traces that the scheduler was not tuned on: generated_traces.py FOLDER.

`chat` has short conversations with long replies, `documents` has questions about long documents of which a few are
popular, and `agents` has sessions that grow by tool results. docs/scheduling.md describes the formats.
"""

import argparse
import itertools
import json
import math
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]

BLOCK = 512
SESSION_BLOCK = 64


def length(chance: random.Random, median: float, spread: float, most: int) -> int:
    return max(1, min(round(chance.lognormvariate(math.log(median), spread)), most))


def arrival(seconds: float, ids: list[int], tokens: int, output: int) -> Row:
    return {"timestamp": round(1000 * seconds), "input_length": tokens, "output_length": output, "hash_ids": ids}


def chat(chance: random.Random) -> Iterator[Row]:
    """A turn's last block is not full, so the next turn does not share it."""
    new_ids = itertools.count(100)
    for _ in range(4000):
        seconds, tokens, ids = chance.uniform(-300, 3000), BLOCK, [chance.randrange(10)]
        while True:
            tokens += length(chance, 300, 1.6, 30_000)
            ids += itertools.islice(new_ids, tokens // BLOCK - len(ids))
            output = length(chance, 400, 0.9, 4000)
            if 0 <= seconds <= 3000:
                yield arrival(seconds, ids + [next(new_ids)] * (tokens % BLOCK > 0), tokens, output)
            seconds, tokens = seconds + 20 + chance.expovariate(1 / 90), tokens + output
            if chance.random() < 0.25 or tokens > 60_000:
                break


def documents(chance: random.Random) -> Iterator[Row]:
    new_ids = itertools.count(1)
    library = [list(itertools.islice(new_ids, length(chance, 24, 0.8, 200))) for _ in range(3000)]
    for ids in chance.choices(library, [1 / (10 + rank) for rank in range(len(library))], k=6000):
        tokens = (1 + len(ids)) * BLOCK + chance.randint(20, 200)
        yield arrival(chance.uniform(0, 3000), [0, *ids, next(new_ids)], tokens, length(chance, 150, 0.8, 2000))


def agents(chance: random.Random) -> Iterator[Row]:
    for _ in range(300):
        tokens, requests = 13_000, list[Row]()
        while tokens < 100_000 and (not requests or chance.random() > 0.04):
            output = length(chance, 200, 1.1, 6000)
            pause = chance.expovariate(1 / 60) if chance.random() < 0.15 else chance.expovariate(1 / 2)
            runs = [[0, tokens // SESSION_BLOCK]]
            requests.append({"in": tokens, "out": output, "think_time": round(pause, 2), "hash_runs": runs})
            tokens += output + length(chance, 600, 1.4, 25_000)
        yield {"block_size": SESSION_BLOCK, "requests": requests}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for kind in (chat, documents, agents):
        rows = sorted(kind(random.Random(0)), key=lambda row: row.get("timestamp", 0))
        (folder / f"{kind.__name__}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
