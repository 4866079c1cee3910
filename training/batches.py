"""Turns rows into batches of tensors, and scores a model on one."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from model import WINDOW_TOKENS, Model
from rows import PII_LABELS, UNKNOWN, Row
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

UNLABELLED = -100
BATCH_TOKENS = 400  # Several of different lengths make a step, so that a step sees every kind of row.


def shape_of(text: str, start: int, end: int, previous_end: int) -> int:
    """A token's letter case, and what comes before it. src/classify/window.cpp must agree."""
    word, gap = text[start:end], text[previous_end:start]
    case = 0 if not "A" <= word[:1] <= "Z" else 2 if "A" <= word[1:2] <= "Z" else 1
    return case + 3 * (2 if "\n" in gap or previous_end == 0 else 0 if gap else 1)


@dataclass
class Encoded:
    tokens: list[tuple[int, int, int, int]]  # Each one's id, shape, PII labels, and whether it is in an attempt.
    attempt: int
    subject: int


def encode(tokenizer: Tokenizer, subjects: Sequence[str], row: Row) -> Encoded:
    encoding = tokenizer.encode(row.text)
    labels = [row.elsewhere] * (len(row.text) + 1)
    for start, end, bits in row.spans:
        start, end = max(start, 0), min(end, len(row.text))
        labels[start:end] = [bits] * (end - start)
    tokens, previous_end, seen = [], 0, 0
    for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
        if start == end:
            tokens.append((token, 0, UNKNOWN, UNLABELLED))
            continue
        inside = row.attempt is not None and row.attempt[0] < end <= row.attempt[1]
        seen += inside
        attempt = UNLABELLED if inside and not row.attempt_is_exact else int(inside)
        tokens.append((token, shape_of(row.text, start, end, previous_end), labels[end - 1], attempt))
        previous_end = end
    cut_off = row.attempt is not None and seen < 12 and len(tokens) == WINDOW_TOKENS
    subject = subjects.index(row.subject) if row.subject in subjects else UNLABELLED
    return Encoded(tokens, UNLABELLED if cut_off else int(row.attempt is not None), subject)


def by_length(rows: list[Encoded]) -> list[list[Encoded]]:
    batches: list[list[Encoded]] = [[]]
    for row in sorted(rows, key=lambda row: len(row.tokens)):
        if len(row.tokens) * len(batches[-1]) >= BATCH_TOKENS:
            batches.append([])
        batches[-1].append(row)
    return batches


def binary_loss(logits: Tensor, labels: Tensor) -> Tensor:
    known = labels != UNLABELLED
    return functional.binary_cross_entropy_with_logits(logits[known], labels[known] * 0.996 + 0.002, reduction="sum")


def losses(model: Model, batch: list[Encoded]) -> Tensor:
    """The summed losses of PII, injection and subject, weighted to pull about equally."""
    longest = max(len(row.tokens) for row in batch)
    padding = (0, 0, UNKNOWN, UNLABELLED)
    padded = torch.tensor([row.tokens + [padding] * (longest - len(row.tokens)) for row in batch])
    ids, shapes, allowed, attempts = padded.unbind(-1)
    mask = torch.arange(longest) < torch.tensor([len(row.tokens) for row in batch])[:, None]
    pii, token_attempts, attempt, subject = model(ids, shapes, mask)
    forbidden = (allowed[..., None] >> torch.arange(len(PII_LABELS))) & 1 == 0
    pii_loss = (pii.logsumexp(-1) - pii.masked_fill(forbidden, -1e4).logsumexp(-1)).sum()
    attempt_loss = binary_loss(attempt, torch.tensor([row.attempt for row in batch]))
    subjects = torch.tensor([row.subject for row in batch])
    subject_loss = functional.cross_entropy(subject, subjects, reduction="sum", label_smoothing=0.05)
    return torch.stack([pii_loss / 8, attempt_loss + binary_loss(token_attempts, attempts) / 60, subject_loss * 0.6])
