"""Fits the guards' screens: linear models over hashed words, which say where the encoder needs to read."""

import re

import torch
from rows import OUTSIDE, Row
from torch import Tensor

# All of this must agree with src/classify/injection_screen.cpp and pii_screen.cpp.
BUCKETS = 1 << 16
STRETCH_WORDS = 32
WORD = re.compile(rb"[a-z0-9\x80-\xff]+")
CASED_WORD = re.compile(r"[A-Za-z0-9\x80-\U0010ffff]+")
PII_BUCKETS = 1 << 17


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


def fit_screen(drawn: list[Row]) -> dict[str, Tensor]:
    """A weight for each word and pair of words, summed over a sliding stretch of text."""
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
        for batch in torch.randperm(len(drawn)).split(256):
            words = torch.cat([weights, torch.zeros(1)])[buckets[batch]].sum(-1)
            sums = (words * (torch.rand_like(words) > 0.1)).cumsum(1)
            stretches = sums - torch.nn.functional.pad(sums, (STRETCH_WORDS, 0))[:, :longest]
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(stretches.amax(1) + bias, labels[batch]).backward()
            optimizer.step()
    return {"screen.weights": weights.detach().half(), "screen.bias": bias.detach()}


def word_hash(word: str) -> int:
    """Which digits a word has says little, so all count as 0."""
    value = 0
    for byte in word.encode(errors="replace").lower():
        value = (value * 31 + (48 if 48 <= byte <= 57 else byte)) & 0xFFFFFFFF
    return value


def word_shape(word: str, gap: str) -> int:
    """Its letter case, and what comes before it."""
    kind = 4 if not word[0].isascii() else 3 if word[0].isdigit() else 0 if word[0].islower() else 1
    kind = 2 if kind == 1 and "A" <= word[1:2] <= "Z" else kind
    before = 0 if gap == " " else 1 if "\n" in gap or gap in ("", ". ", "? ", "! ") else 2 if gap[-1] in " \"'" else 3
    return 1 + kind + 5 * before


def pii_examples(row: Row) -> list[tuple[list[int], bool]]:
    """Each word whose label is known, as its buckets and whether it is personal data."""
    labels = [row.elsewhere] * len(row.text)
    for start, end, bits in row.spans:
        start, end = max(start, 0), min(end, len(row.text))
        labels[start:end] = [bits] * (end - start)
    found = list(CASED_WORD.finditer(row.text))[:96]
    gaps = [row.text[found[i - 1].end() if i else one.start() : one.start()] for i, one in enumerate(found)]
    words = [0, *(word_hash(one[0]) for one in found), 0]
    shapes = [0, *(word_shape(one[0], gap) for one, gap in zip(found, gaps, strict=True)), 0]
    examples = []
    for i, one in enumerate(found, 1):
        bits, shape = labels[one.start()], shapes[i]
        if bits & OUTSIDE and bits != OUTSIDE and shape % 5 != 1:
            continue  # An unlabelled word counts as harmless only in lower case.
        pairs = [(words[i], 0), (words[i], shape), (words[i - 1], shape), (words[i + 1], shape)]
        pairs += [(shapes[i - 1] * 32 + shapes[i + 1], shape), (0, shape)]
        keys = [(value * 0x01000193 + 32 * kind + extra) & 0xFFFFFFFF for kind, (value, extra) in enumerate(pairs)]
        examples.append(([(key * 0x9E3779B1 & 0xFFFFFFFF) >> 15 for key in keys], not bits & OUTSIDE))
    return examples


def fit_pii_screen(drawn: list[Row]) -> dict[str, Tensor]:
    """Logistic regression for each word. The word itself is often hidden, so that its shape serves for unseen ones."""
    examples = [example for row in drawn for example in pii_examples(row)]
    buckets, labels = torch.tensor([one for one, _ in examples]), torch.tensor([float(one) for _, one in examples])
    weights = torch.zeros(PII_BUCKETS, requires_grad=True)
    optimizer = torch.optim.Adagrad([weights], 0.3)
    for _ in range(3):
        for batch in torch.randperm(len(labels)).split(4096):
            parts = weights[buckets[batch]]
            logits = parts[:, :2].sum(1) * (torch.rand(len(batch)) > 0.25) + parts[:, 2:].sum(1)
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(logits, labels[batch], reduction="sum").backward()
            optimizer.step()
    return {"pii_screen.weights": weights.detach().half()}
