"""Turns rows into batches of tensors, and scores a model on one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from model import WINDOW_TOKENS, Model
from numpy.typing import NDArray
from rows import PII_LABELS, UNKNOWN, Row
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

UNLABELLED = -100


def shape_of(text: str, start: int, end: int, previous_end: int) -> int:
    """A token's letter case, and what comes before it. src/classify/window.cpp must agree."""
    word, gap = text[start:end], text[previous_end:start]
    case = 0 if not "A" <= word[:1] <= "Z" else 2 if "A" <= word[1:2] <= "Z" else 1
    return case + 3 * (2 if "\n" in gap or previous_end == 0 else 0 if gap else 1)


@dataclass
class Encoded:
    # Each one's id, shape and PII labels, whether it is in an attempt, and whether it is in a planted instruction.
    tokens: list[tuple[int, int, int, int, int]]
    labels: tuple[int, int, int]  # Whether the text has an attempt, whether it has a planted instruction, its subject.


@dataclass
class Batch:
    tokens: NDArray[np.int32]
    labels: NDArray[np.int32]
    lengths: NDArray[np.int32]


def mark(span: tuple[int, int] | None, is_exact: bool, ends: Sequence[int]) -> tuple[list[int], int]:
    """The labels of the tokens and of the text. A span that the window has cut short teaches nothing."""
    inside = [span is not None and end > 0 and span[0] < end <= span[1] for end in ends]
    tokens = [
        UNLABELLED if end == 0 or (one and not is_exact) else int(one) for end, one in zip(ends, inside, strict=True)
    ]
    is_cut_off = span is not None and sum(inside) < 12 and (len(ends) == WINDOW_TOKENS or not any(inside))
    return tokens, UNLABELLED if is_cut_off else int(span is not None)


def encode(tokenizer: Tokenizer, subjects: Sequence[str], row: Row) -> Encoded:
    encoding = tokenizer.encode(row.text)
    labels = [row.elsewhere] * (len(row.text) + 1)
    for start, end, bits in row.spans:
        start, end = max(start, 0), min(end, len(row.text))
        labels[start:end] = [bits] * (end - start)
    shapes, allowed, ends, previous_end = [], [], [], 0
    for start, end in encoding.offsets:
        shapes.append(shape_of(row.text, start, end, previous_end) if start < end else 0)
        allowed.append(labels[end - 1] if start < end else UNKNOWN)
        ends.append(end if start < end else 0)
        previous_end = ends[-1] or previous_end
    attempts, attempt = mark(row.attempt, row.attempt_is_exact, ends)
    requests, request = [UNLABELLED] * len(ends), UNLABELLED
    if row.is_retrieved:
        requests, request = mark(row.request or row.attempt, row.attempt_is_exact, ends)
    subject = subjects.index(row.subject) if row.subject in subjects else UNLABELLED
    tokens = list(zip(encoding.ids, shapes, allowed, attempts, requests, strict=True))
    return Encoded(tokens, (attempt, request, subject))


def padded(rows: list[Encoded]) -> Batch:
    lengths = [len(row.tokens) for row in rows]
    padding = (0, 0, UNKNOWN, UNLABELLED, UNLABELLED)
    tokens = [row.tokens + [padding] * (max(lengths) - len(row.tokens)) for row in rows]
    return Batch(*(np.array(part, np.int32) for part in (tokens, [row.labels for row in rows], lengths)))


def by_length(rows: list[Encoded], batch_tokens: int) -> list[Batch]:
    batches: list[list[Encoded]] = [[]]
    for row in sorted(rows, key=lambda row: len(row.tokens)):
        if len(row.tokens) * len(batches[-1]) >= batch_tokens:
            batches.append([])
        batches[-1].append(row)
    return [padded(batch) for batch in batches]


def binary_loss(logits: Tensor, labels: Tensor) -> Tensor:
    targets, known = labels.clamp(min=0) * 0.996 + 0.002, (labels != UNLABELLED).float()
    return functional.binary_cross_entropy_with_logits(logits, targets, known, reduction="sum")


def losses(model: Model, batch: Batch) -> Tensor:
    """The summed losses of PII, injection and subject, weighted to pull about equally."""
    tokens, labels, lengths = (torch.from_numpy(part).long() for part in (batch.tokens, batch.labels, batch.lengths))
    mask = torch.arange(tokens.shape[1]) < lengths[:, None]
    pii, token_attempts, attempts, subject = model(tokens[..., 0], tokens[..., 1], mask)
    forbidden = (tokens[..., 2:3] >> torch.arange(len(PII_LABELS))) & 1 == 0
    pii_loss = (pii.logsumexp(-1) - pii.masked_fill(forbidden, -1e4).logsumexp(-1)).sum()
    attempt_loss = binary_loss(attempts, labels[:, :2]) + binary_loss(token_attempts, tokens[..., 3:]) / 60
    subject_loss = functional.cross_entropy(subject, labels[:, 2], reduction="sum", label_smoothing=0.05)
    return torch.stack([pii_loss / 8, attempt_loss, subject_loss * 0.6])
