"""The real encoder against PyTorch's recorded output, and its tokenizer against the `tokenizers` package."""

import json
import random

import numpy as np
import pytest
from harness import ENCODER, ROOT, answers, run
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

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


PARTS = [*"aZ9 \t\n.,$^`'\0\x7f\x85\xa0\xadéÅßİıΣς한中文あ\u0301\u0327\u200b\u2028\ufffd😀ﬁ①—▁", "[SEP]", "[sep]", "un"]
PARTS += ["'s", "'ll", "  ", "\r\n", "<mask>", "the", "\u1100\u1161\u11a8", "👩\u200d💻", "e\u0327\u0301"]


def assert_same_ids(reference, model):
    reference.no_padding()
    reference.no_truncation()
    generator = random.Random(1)
    texts = ["".join(generator.choices(PARTS, k=generator.randrange(14))) for _ in range(3000)]
    texts += ["x" * 100, "x" * 101, "é" * 100, "the" * 20_000]
    for text, row in zip(texts, answers("tokenize", "--model", model, texts=texts), strict=True):
        assert row["ids"] == reference.encode(text).ids, ascii(text)


@pytest.mark.parametrize("model", [ENCODER, "answerdotai/ModernBERT-base", "FacebookAI/xlm-roberta-base"])
def test_token_ids_equal_the_tokenizers_packages(model):
    assert_same_ids(Tokenizer.from_pretrained(model), model)


@pytest.mark.parametrize("kind", ["BPE", "Unigram"])
def test_the_less_common_components_do_too(tmp_path, kind):
    special = [AddedToken("<mask>", lstrip=True, rstrip=True), "<unk>"]
    if kind == "BPE":
        reference = Tokenizer(models.BPE())
        reference.normalizer = normalizers.Sequence(
            [normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase()]
        )
        reference.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
        trainer = trainers.BpeTrainer(
            vocab_size=600, special_tokens=special, initial_alphabet=pre_tokenizers.ByteLevel.alphabet()
        )
    else:
        reference = Tokenizer(models.Unigram())
        reference.normalizer = normalizers.Sequence(
            [normalizers.NFKC(), normalizers.Strip(), normalizers.Replace(Regex(" {2,}"), " ")]
        )
        reference.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.UnigramTrainer(vocab_size=300, special_tokens=special, unk_token="<unk>")
    reference.train([str(ROOT / "src/learn/prompts.txt")], trainer)
    reference.save(str(tmp_path / "tokenizer.json"))
    assert_same_ids(reference, tmp_path)
