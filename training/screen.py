"""The injection screen: a weight for each hashed word and pair of words, summed over a sliding stretch of text."""

import re

import torch
from mixture import Mixture
from torch import Tensor

# All of this must agree with src/classify/injection_screen.cpp.
BUCKETS = 1 << 16
STRETCH_WORDS = 32
WORD = re.compile(rb"[a-z0-9\x80-\xff]+")


def buckets_of(text: str) -> list[tuple[int, int]]:
    pairs, previous = [], 0
    for word in WORD.findall(text.encode(errors="replace").lower()):
        value = 0
        for byte in word:
            value = (value * 31 + byte) & 0xFFFFFFFF
        pair = (previous * 0x01000193 + value + 1) & 0xFFFFFFFF
        pairs.append(((value * 0x9E3779B1 & 0xFFFFFFFF) >> 16, (pair * 0x9E3779B1 & 0xFFFFFFFF) >> 16))
        previous = value
    return pairs


def fit_screen(mixture: Mixture, rows: int) -> dict[str, Tensor]:
    drawn = [mixture.draw() for _ in range(rows)]
    longest = 3 * STRETCH_WORDS
    texts = [buckets_of(row.text)[:longest] for row in drawn]
    buckets = torch.tensor([text + [(BUCKETS, BUCKETS)] * (longest - len(text)) for text in texts])
    labels = torch.tensor([float(row.attempt is not None) for row in drawn])
    weights = torch.zeros(BUCKETS, requires_grad=True)
    bias = torch.tensor([-4.0], requires_grad=True)
    optimizer = torch.optim.AdamW(
        [{"params": [weights]}, {"params": [bias], "weight_decay": 0}], 0.02, weight_decay=0.05
    )
    for _ in range(4):
        for batch in torch.randperm(rows).split(256):
            words = torch.cat([weights, torch.zeros(1)])[buckets[batch]].sum(-1)
            sums = (words * (torch.rand_like(words) > 0.1)).cumsum(1)
            stretches = sums - torch.nn.functional.pad(sums, (STRETCH_WORDS, 0))[:, :longest]
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(stretches.amax(1) + bias, labels[batch]).backward()
            optimizer.step()
    return {"screen.weights": weights.detach().half(), "screen.bias": bias.detach()}
