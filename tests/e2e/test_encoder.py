"""The real encoder against PyTorch's recorded output, and its tokenizer against the `tokenizers` package."""

import json
import random

import numpy as np
import pytest
from harness import ENCODER, ROOT, answers, run
from tokenizers import Tokenizer

pytestmark = pytest.mark.numeric
RECORDED = json.loads((ROOT / "tests/e2e/pytorch_embeddings.json").read_text())


@pytest.mark.parametrize("kernels", ["portable", "avx2", "avx512-vnni"])
@pytest.mark.parametrize(("precision", "least"), [("int8", 0.995), ("f32", 0.99999)])
def test_embeddings_match_pytorch(kernels, precision, least):
    env = {"RECKON_KERNELS": kernels}
    if "no such kernels" in run("embed", "--jsonl", "-", stdin="", env=env).stderr:
        pytest.skip("this processor lacks them")
    rows = answers("embed", "--precision", precision, texts=[row["text"] for row in RECORDED], env=env)
    for ours, theirs in zip(rows, RECORDED, strict=True):
        assert ours["tokens"] == theirs["tokens"]
        assert np.dot(ours["embedding"], theirs["embedding"]) / np.linalg.norm(theirs["embedding"]) >= least


def test_a_text_that_is_cut_says_so():
    short, long = answers("embed", texts=["a " * 510, "a " * 511])
    assert (short["tokens"], "truncated" in short, long["tokens"], long["truncated"]) == (512, False, 512, True)


def test_token_ids_equal_the_tokenizers_packages():
    reference = Tokenizer.from_pretrained(ENCODER)
    reference.no_padding()
    reference.no_truncation()
    parts = [
        *"aZ9 \t\n.,$^`'\0\x7f\x85\xa0\xadéÅßİıΣς한中文あ\u0301\u0327\u200b\u2028\ufffd😀ﬁ①—",
        "[SEP]",
        "[sep]",
        "un",
    ]
    generator = random.Random(1)
    texts = ["".join(generator.choices(parts, k=generator.randrange(14))) for _ in range(400)]
    texts += ["x" * 100, "x" * 101, "é" * 100]
    for text, row in zip(texts, answers("embed", "--ids", texts=texts), strict=True):
        assert row["ids"] == reference.encode(text).ids, ascii(text)
