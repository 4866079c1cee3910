"""Writes made-up multiple-choice traffic whose drafts have log-probabilities, for `reckon eval --online --drafts`.

No public data set has log-probabilities beside the outcome of thinking. docs/benchmarks.md explains the rates.
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Band(NamedTuple):
    """Drafts that give other letters a probability of 10**low to 10**high."""

    low: float
    high: float
    share: float
    changed: float
    gained: float


USUAL = [
    Band(-12, -7, 67, 0.003, 0),
    Band(-7, -5, 7, 0.03, -0.01),
    Band(-5, -3, 8, 0.13, -0.01),
    Band(-3, -1, 11, 0.30, 0.07),
    Band(-1, -0.2, 7, 0.51, 0.20),
]
OVERCONFIDENT = [
    Band(-12, -7, 3, 0.15, 0.11),
    Band(-7, -5, 16, 0.47, 0.36),
    Band(-5, -3, 38, 0.60, 0.44),
    Band(-3, -1, 31, 0.48, 0.25),
    Band(-1, -0.2, 12, 0.56, 0.35),
]
SURE_AND_WRONG = [Band(-12, -7, 1, 0.6, 0.6)]
OVERCONFIDENT_SHARE = 0.14
NEW_KIND_SHARE = 0.3


def row(generator: random.Random, opening: str, bands: list[Band], phase: int) -> dict[str, object]:
    (band,) = generator.choices(bands, [band.share for band in bands])
    changed = generator.random() < band.changed
    # Of two answers that differ, one is right.
    thinking_is_right = not changed or generator.random() < (1 + band.gained / band.changed) / 2
    # Words are drawn with the long tail that real ones have.
    words = ["w" + "".join(chr(97 + int(d)) for d in str(int(20_000 ** generator.random()))) for _ in range(60)]
    draft = {"answer": "B" if changed else "A", "correct": changed != thinking_is_right, "tokens": 7}
    return {
        "prompt": f"{opening} {' '.join(words)}?",
        "phase": phase,
        "drafts": [draft | {"other_probability": 10 ** generator.uniform(band.low, band.high)}],
        "thinks": [{"answer": "A", "correct": thinking_is_right, "tokens": generator.randint(120, 360)}],
    }


def traffic(count: int, has_new_kind: bool, seed: int) -> Iterator[dict[str, object]]:
    generator = random.Random(seed)
    for number in range(count):
        phase = int(has_new_kind and number >= count / 2)
        if phase and generator.random() < NEW_KIND_SHARE:
            yield row(generator, "Convert the units and pick the nearest amount:", SURE_AND_WRONG, phase)
        elif generator.random() < OVERCONFIDENT_SHARE:
            yield row(generator, "Decide whether each of these two scenarios is wrong:", OVERCONFIDENT, phase)
        else:
            yield row(generator, "Which of the following is true of", USUAL, phase)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=6000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, has_new_kind in ("steady", False), ("new_kind_halfway", True):
        lines = (json.dumps(one) + "\n" for one in traffic(options.rows, has_new_kind, options.seed))
        (options.folder / f"{name}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
