"""Published models against `transformers` in f32. Run by `make test-models`, outside CI."""

import json
import random

import numpy as np
import pytest
import torch
from harness import ENCODER, answers
from transformers import AutoModel, AutoTokenizer, pipeline

pytestmark = pytest.mark.timeout(1800)


def sample(texts, count, longest):
    return random.Random(0).sample([text for text in texts if 0 < len(text) <= longest], count)


def cosines(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (ENCODER, 100),
        ("answerdotai/ModernBERT-base", 60),
        ("FacebookAI/roberta-base", 12),
        ("FacebookAI/xlm-roberta-base", 12),
    ],
)
def test_hidden_states(model, count, texts):
    chosen = sample(texts, count, 900)
    tokenizer, reference = AutoTokenizer.from_pretrained(model), AutoModel.from_pretrained(model).eval()
    with torch.no_grad():
        truth = [reference(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].numpy() for text in chosen]
    for precision, some, least_pooled, least_per_token in [("int8", count, 0.995, 0.99), ("f32", 8, 0.9999, 0.9999)]:
        rows = answers("embed", "--model", model, "--precision", precision, "--per-token", texts=chosen[:some])
        pooled = cosines(np.array([row["embedding"] for row in rows]), np.array([t.mean(0) for t in truth[:some]]))
        per_token = cosines(np.concatenate([row["hidden"] for row in rows]), np.concatenate(truth[:some]))
        print(f"{model}, {precision}: pooled {pooled.mean():.4f}, least {pooled.min():.4f}", end="; ")
        print(f"per token {per_token.mean():.4f}")
        assert pooled.mean() >= least_pooled
        assert per_token.mean() >= least_per_token


def agreement(model, chosen, theirs, ours, folder):
    (folder / "c.yaml").write_text(json.dumps({"signals": [{"name": "s", "model": model}]}))
    readings = [row["signals"]["s"] for row in answers("classify", "--config", folder / "c.yaml", texts=chosen)]
    share = np.mean([ours(reading) == wanted for reading, wanted in zip(readings, theirs, strict=True)])
    print(f"{model}: the same labels on {share:.1%} of {len(chosen)} texts")
    return share


def test_a_sequence_classifier(texts, tmp_path):
    model, chosen = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", sample(texts, 400, 200)
    theirs = [row["label"] for row in pipeline("text-classification", model)(chosen)]
    assert len(set(theirs)) == 2
    assert agreement(model, chosen, theirs, lambda reading: reading["label"], tmp_path) >= 0.99


def test_a_token_classifier(texts, tmp_path):
    """A text counts only if every span and its label are the same."""
    model, chosen = "dslim/bert-base-NER", sample(texts, 400, 200)
    found = pipeline("token-classification", model, aggregation_strategy="simple")(chosen)
    theirs = [[(span["start"], span["end"], span["entity_group"]) for span in spans] for spans in found]
    assert sum(map(len, theirs)) > 20

    def ours(reading):
        return [(span["start"], span["end"], span["label"]) for span in reading["spans"]]

    assert agreement(model, chosen, theirs, ours, tmp_path) >= 0.99
